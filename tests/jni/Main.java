import java.lang.ref.WeakReference;

/** Calls native.c through every kind of JNI stub. The one argument is the library's path. */
public class Main {
    static final long J = 0x8123456789abcdefL;
    static final double D = -1234.56789e-20;
    static final float F = 3.1415927f;

    static native long staticLong0(long x, float y, double z);
    static native long staticDouble0(double x, long y, int z);
    static native long staticFloat0(float x, double y, float z);
    static native long staticLong1(int a, long x, float y, double z);
    static native long staticDouble1(int a, double x, long y, int z);
    static native long staticFloat1(int a, float x, double y, float z);
    static native long staticLong2(int a, int b, long x, float y, double z);
    static native long staticDouble2(int a, int b, double x, long y, int z);
    static native long staticFloat2(int a, int b, float x, double y, float z);
    static native long staticLong3(int a, int b, int c, long x, float y, double z);
    static native long staticDouble3(int a, int b, int c, double x, long y, int z);
    static native long staticFloat3(int a, int b, int c, float x, double y, float z);
    static native long staticLong4(int a, int b, int c, int d, long x, float y, double z);
    static native long staticDouble4(int a, int b, int c, int d, double x, long y, int z);
    static native long staticFloat4(int a, int b, int c, int d, float x, double y, float z);
    native long instanceLong0(long x, float y, double z);
    native long instanceDouble0(double x, long y, int z);
    native long instanceFloat0(float x, double y, float z);
    native long instanceLong1(int a, long x, float y, double z);
    native long instanceDouble1(int a, double x, long y, int z);
    native long instanceFloat1(int a, float x, double y, float z);
    native long instanceLong2(int a, int b, long x, float y, double z);
    native long instanceDouble2(int a, int b, double x, long y, int z);
    native long instanceFloat2(int a, int b, float x, double y, float z);
    native long instanceLong3(int a, int b, int c, long x, float y, double z);
    native long instanceDouble3(int a, int b, int c, double x, long y, int z);
    native long instanceFloat3(int a, int b, int c, float x, double y, float z);

    static native long narrow(boolean z, byte b, char c, short s, byte b2, char c2);
    native long mixed(Object a, long b, Object c, double d, byte e, Object f, float g, long h,
            short i, double j, Object k, long l);

    static native void nothing();
    static native boolean toBoolean(int x);
    static native byte toByte(int x);
    static native char toChar(int x);
    static native short toShort(int x);
    static native float half(float x);
    native double sum(float x, double y);
    synchronized native double lockedSum(double x, double y);
    static synchronized native long lockedNegate(long x);
    static native String text();

    static native Object ownClass();
    native Object receiver();
    synchronized native Object lockedEcho(Object x);
    static native int nulls(Object a, Object b, Object c, Object d, Object e);
    static native boolean same(Object a, int[] b);
    native Main pickAfterCollection(int which, Main a, Main b, Main c, Main d, Main e);

    native int unlocked();
    synchronized native int lockedInstance();
    static synchronized native int lockedStatic();
    static native int relay(Object x);
    synchronized native void increment();
    static native long throwing(long x);
    synchronized native Object lockedThrowing();
    static native void missing(Object x);

    static final WeakReference<?>[] watched = new WeakReference<?>[6];
    static int survivors;
    static Object litter;

    int id;

    Main(int id) {
        this.id = id;
    }

    static int describe(Object x) {
        return x == null ? -1 : ((Main) x).id;
    }

    static int held(Object x) {
        return Thread.holdsLock(x) ? 1 : 0;
    }

    /** Loses updates unless the stub holds the lock. */
    static int addOne(Object x) {
        int before = ((Main) x).id;
        Thread.yield();
        return ((Main) x).id = before + 1;
    }

    static int bounce(Object x) {
        int depth = (Integer) x;
        if (depth == 0) {
            throw new ArithmeticException("from Java, through C");
        }
        return relay(depth - 1);
    }

    /** Collects, reuses what was freed, and counts the watched objects that are left. */
    static int collect(Object unused) {
        Runtime.getRuntime().gc();
        for (int i = 0; i < 2000; i++) {
            litter = new Main(-7);
        }
        survivors = 0;
        for (WeakReference<?> reference : watched) {
            survivors += reference.get() == null ? 0 : 1;
        }
        return 0;
    }

    static Main watch(int id) {
        Main object = new Main(id);
        watched[id] = new WeakReference<Main>(object);
        return object;
    }

    static void show(String name, long value) {
        System.out.println(name + " " + Long.toHexString(value));
    }

    static void show(String name, Object value) {
        System.out.println(name + " " + value);
    }

    static void arguments(Main main) {
        show("staticLong0", staticLong0(J, F, D));
        show("staticDouble0", staticDouble0(D, J, -9));
        show("staticFloat0", staticFloat0(F, D, -F));
        show("staticLong1", staticLong1(-1, J, F, D));
        show("staticDouble1", staticDouble1(-1, D, J, -9));
        show("staticFloat1", staticFloat1(-1, F, D, -F));
        show("staticLong2", staticLong2(-1, 2, J, F, D));
        show("staticDouble2", staticDouble2(-1, 2, D, J, -9));
        show("staticFloat2", staticFloat2(-1, 2, F, D, -F));
        show("staticLong3", staticLong3(-1, 2, -3, J, F, D));
        show("staticDouble3", staticDouble3(-1, 2, -3, D, J, -9));
        show("staticFloat3", staticFloat3(-1, 2, -3, F, D, -F));
        show("staticLong4", staticLong4(-1, 2, -3, 4, J, F, D));
        show("staticDouble4", staticDouble4(-1, 2, -3, 4, D, J, -9));
        show("staticFloat4", staticFloat4(-1, 2, -3, 4, F, D, -F));
        show("instanceLong0", main.instanceLong0(J, F, D));
        show("instanceDouble0", main.instanceDouble0(D, J, -9));
        show("instanceFloat0", main.instanceFloat0(F, D, -F));
        show("instanceLong1", main.instanceLong1(-1, J, F, D));
        show("instanceDouble1", main.instanceDouble1(-1, D, J, -9));
        show("instanceFloat1", main.instanceFloat1(-1, F, D, -F));
        show("instanceLong2", main.instanceLong2(-1, 2, J, F, D));
        show("instanceDouble2", main.instanceDouble2(-1, 2, D, J, -9));
        show("instanceFloat2", main.instanceFloat2(-1, 2, F, D, -F));
        show("instanceLong3", main.instanceLong3(-1, 2, -3, J, F, D));
        show("instanceDouble3", main.instanceDouble3(-1, 2, -3, D, J, -9));
        show("instanceFloat3", main.instanceFloat3(-1, 2, -3, F, D, -F));
        show("narrow", narrow(true, (byte) -2, '\ufffd', (short) -4, (byte) -128, '\u8000'));
        show("mixed", main.mixed(new Main(1), J, null, D, (byte) -5, new Main(2), F, ~J,
                (short) -6, -D, main, J >> 3));
    }

    static void results(Main main) {
        nothing();
        show("boolean", toBoolean(0x12345600) + " " + toBoolean(0x12345601));
        show("byte", toByte(0x12345680));
        show("char", toChar(0x92348001));
        show("short", toShort(0x12348001));
        // More calls than the x87 stack has registers.
        float half = F;
        double sum = D;
        for (int i = 0; i < 20; i++) {
            half = half(half);
            sum = main.lockedSum(main.sum(0.5f, sum), 0.25);
        }
        show("float", Float.floatToRawIntBits(half));
        show("double", Double.doubleToRawLongBits(sum));
        show("long", lockedNegate(J));
        // More calls than the table of local references has room for.
        int length = 0;
        for (int i = 0; i < 2000; i++) {
            length += text().length();
        }
        show(text(), length);
    }

    static void references(Main main) {
        show("class", ownClass() == Main.class);
        show("receiver", main.receiver() == main);
        show("echo", main.lockedEcho("text") + " " + main.lockedEcho(null));
        show("nulls", nulls(null, main, null, main, null));
        show("nulls", nulls(main, null, main, null, main));
        int[] array = {1};
        show("same", same(array, array) + " " + same(main, array));

        // These stay in the caller's registers, which the collector finds in the stub's frame.
        Main a = new Main(10), b = new Main(20), c = new Main(30), d = new Main(40);
        for (int which = 0; which < 6; which++) {
            Main picked = watch(0).pickAfterCollection(
                    which, watch(1), watch(2), watch(3), watch(4), watch(5));
            show("collected", picked.id + " " + survivors + " " + (a.id + b.id + c.id + d.id));
        }
    }

    static void locks(Main main) throws InterruptedException {
        show("held", main.unlocked() + " " + main.lockedInstance() + " " + lockedStatic());
        show("released", held(main) + " " + held(Main.class));
        final Main counter = new Main(0);
        Thread[] threads = new Thread[3];
        for (int i = 0; i < threads.length; i++) {
            threads[i] = new Thread() {
                @Override public void run() {
                    for (int n = 0; n < 100; n++) {
                        counter.increment();
                    }
                }
            };
            threads[i].start();
        }
        for (Thread thread : threads) {
            thread.join();
        }
        show("contended", "" + counter.id);
    }

    static void exceptions(Main main) {
        long kept = lockedNegate(J);
        try {
            kept = throwing(5);
        } catch (IllegalStateException e) {
            StackTraceElement[] trace = e.getStackTrace();
            show(e.getMessage(), trace[0].getMethodName() + " " + trace[1].getLineNumber());
        }
        try {
            main.lockedThrowing();
        } catch (IllegalStateException e) {
            show(e.getMessage(), held(main));
        }
        try {
            relay(3);
        } catch (ArithmeticException e) {
            show(e.getMessage(), e.getStackTrace().length);
        }
        try {
            missing(main);
        } catch (UnsatisfiedLinkError e) {
            show("missing", "unsatisfied");
        }
        try {
            ((Main) main.lockedEcho(null)).receiver();
        } catch (NullPointerException e) {
            show("null receiver", e.getStackTrace()[0].getMethodName());
        }
        show("kept", kept);
    }

    public static void main(String[] args) throws InterruptedException {
        System.load(args[0]);
        Main main = new Main(99);
        arguments(main);
        results(main);
        references(main);
        locks(main);
        exceptions(main);
    }
}
