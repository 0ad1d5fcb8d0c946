import java.io.File;
import java.lang.ref.SoftReference;
import java.lang.ref.WeakReference;
import java.nio.ByteBuffer;
import java.util.concurrent.CountDownLatch;

/** What the runtime's tools and limits see of allocation, once every thread has lists of its own. */
public class Main {
    static final String DEBUG = "dalvik.system.VMDebug";
    static final String DDM = "org.apache.harmony.dalvik.ddmc.DdmVmInternal";
    static final int THREAD_ALLOCATED_OBJECTS = 1 << 16;
    static final Runtime runtime = Runtime.getRuntime();
    static volatile Object sink;

    static class Link {
        Link next;
        long payload;
    }

    static Object call(String className, String name, Object... args) throws Exception {
        for (java.lang.reflect.Method method : Class.forName(className).getDeclaredMethods()) {
            if (method.getName().equals(name) && method.getParameterTypes().length == args.length) {
                return method.invoke(null, args);
            }
        }
        throw new NoSuchMethodException(name);
    }

    /** Makes twice that many objects. */
    static void allocate(int count) {
        for (int i = 0; i < count; i++) {
            sink = new Link();
            sink = new int[3];
        }
    }

    static int counted(int count) throws Exception {
        allocate(5000);
        call(DEBUG, "startAllocCounting");
        allocate(count);
        int counted = (Integer) call(DEBUG, "getAllocCount", THREAD_ALLOCATED_OBJECTS);
        call(DEBUG, "stopAllocCounting");
        return counted;
    }

    static int tracked(int count) throws Exception {
        allocate(5000);
        call(DDM, "enableRecentAllocations", true);
        allocate(count);
        byte[] report = (byte[]) call(DDM, "getRecentAllocations");
        call(DDM, "enableRecentAllocations", false);
        return ByteBuffer.wrap(report).getShort(3);
    }

    static void heapDump() throws Exception {
        allocate(5000);
        File file = new File(System.getenv("ANDROID_DATA"), "heap.hprof");
        call(DEBUG, "dumpHprofData", file.getPath());
        System.out.println("heap dumped: " + (file.length() > 0));
        file.delete();
        allocate(5000);
    }

    static long used() {
        for (int i = 0; i < 2; i++) {
            System.gc();
            allocate(1000);
        }
        System.gc();
        return runtime.totalMemory() - runtime.freeMemory();
    }

    /** Starts threads that fill a list of each size, and are all alive at once. */
    static void crowd(int count) throws InterruptedException {
        final CountDownLatch filled = new CountDownLatch(count);
        Thread[] threads = new Thread[count];
        for (int i = 0; i < count; i++) {
            threads[i] = new Thread() {
                @Override
                public void run() {
                    for (int n = 0; n < 2000; n++) sink = new long[n % 60];
                    filled.countDown();
                    try {
                        filled.await();
                    } catch (InterruptedException e) {
                        throw new AssertionError(e);
                    }
                }
            };
            threads[i].start();
        }
        for (Thread thread : threads) thread.join();
    }

    /** A thread lingers for a moment after `join`, so this looks more than once. */
    static boolean returnsTo(long bytes) throws InterruptedException {
        for (int i = 0; i < 50; i++) {
            if (used() < bytes + (32 << 10)) return true;
            Thread.sleep(100);
        }
        return false;
    }

    static void fillHeap() {
        // Large arrays take most of the room, so that the small objects need not.
        Object[] ballast = new Object[(int) (runtime.maxMemory() >> 20) - 8];
        for (int i = 0; i < ballast.length; i++) ballast[i] = new byte[1 << 20];
        SoftReference<Object> soft = new SoftReference<Object>(new Link());
        Link chain = null;
        long room = runtime.maxMemory() - used(), links = 0;
        try {
            for (; ; links++) {
                Link link = new Link();
                link.next = chain;
                chain = link;
            }
        } catch (OutOfMemoryError e) {
            sink = ballast;
            sink = ballast = null;
            chain = null;
        }
        long taken = links * 32;
        System.out.println("filled the heap: " + (taken > room * 0.97 && taken < room * 1.01));
        System.out.println("soft reference cleared: " + (soft.get() == null));
    }

    static WeakReference<Object> weakly() {
        return new WeakReference<Object>(new Link());
    }

    public static void main(String[] args) throws Exception {
        counted(0);
        System.out.println("counted " + (counted(10) - counted(0)));
        tracked(0);
        System.out.println("tracked " + (tracked(10) - tracked(0)));
        heapDump();

        WeakReference<Object> weak = weakly();
        System.gc();
        System.out.println("weak reference cleared: " + (weak.get() == null));

        crowd(1);
        long before = used();
        crowd(24);
        System.out.println("dead threads hold nothing: " + returnsTo(before));
        fillHeap();
    }
}
