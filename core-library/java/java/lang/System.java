package java.lang;

import java.io.PrintStream;

public final class System {
    public static final PrintStream out = new PrintStream(1);
    public static final PrintStream err = new PrintStream(2);

    private System() { }

    public static native void arraycopy(Object from, int start, Object to, int at, int length);
    public static native int identityHashCode(Object object);
    public static native long nanoTime();
    public static long currentTimeMillis() { return nanoTime() / 1000000; }

    /** There is no finalizer thread, so finalizers run here. */
    public static void gc() {
        collect();
        runFinalization();
    }

    public static void runFinalization() {
        for (Object object; (object = nextToFinalize()) != null; ) {
            try {
                object.finalize();
            } catch (Throwable ignored) {
            }
        }
    }

    private static native void collect();
    private static native Object nextToFinalize();
}
