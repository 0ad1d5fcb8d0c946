package java.lang;

/** The one thread. */
public class Thread {
    private static final Thread MAIN = new Thread();

    private Thread() { }

    public static Thread currentThread() { return MAIN; }
    public static native boolean holdsLock(Object object);
    public static void sleep(long millis) throws InterruptedException { }
    public static void yield() { }
    public final String getName() { return "main"; }
}
