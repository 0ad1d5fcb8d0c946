/** Null and stack checks on every kind of thread, beside native code's own SIGSEGV handlers. */
public class Main {
    static final String[] THREADS = {"default", "no guard", "own stack", "blocks every signal"};
    static final String[] HANDLERS = {"sigaction", "signal", "one-shot"};

    int value;
    long wide;
    Main next;

    int viaNext() { return next.value; }
    long wideViaNext() { return next.wide; }
    static int of(Main main) { return main.value; }

    static int descend(int depth) {
        int sum = 0;
        for (int i = 0; i < 2; i++) sum += descend(depth + i);
        return sum;
    }

    static String failures(boolean overflow) {
        String result = "";
        for (int which = 0; which < (overflow ? 6 : 5); which++) {
            Main main = new Main();
            try {
                switch (which) {
                    case 0: main.value = main.next.value; break;
                    case 1: main.viaNext(); break;
                    case 2: main.wideViaNext(); break;
                    case 3: of(main.next); break;
                    case 4: main.next.toString(); break;
                    default: descend(0);
                }
            } catch (NullPointerException e) {
                StackTraceElement top = e.getStackTrace()[0];
                result += " " + top.getMethodName() + ":" + top.getLineNumber();
            } catch (StackOverflowError e) {
                result += " overflow";
            }
        }
        return result;
    }

    static void onThread(int kind) { System.out.println(THREADS[kind] + ":" + failures(true)); }

    /** Calls onThread from a native thread. False if the stack is not left as it was found. */
    static native boolean runThread(int kind);
    /** False unless the action that it replaces is the last one that it installed. */
    static native boolean install(int kind);
    /** These yield how many signals the native handlers have had since the last such call. */
    static native int fault();
    static native int send();
    /** The signal that ends a child process which faults, or is sent the signal. */
    static native int fateOfChild(boolean sent);

    public static void main(String[] args) throws Exception {
        System.load(args[0]);
        System.out.println("main:" + failures(true));
        Thread[] threads = new Thread[4];
        final String[] results = new String[threads.length];
        for (int i = 0; i < threads.length; i++) {
            final int index = i;
            threads[i] = new Thread(new Runnable() {
                public void run() {
                    for (int round = 0; round < 20; round++) results[index] = failures(round > 17);
                }
            });
            threads[i].start();
        }
        for (int i = 0; i < threads.length; i++) {
            threads[i].join();
            System.out.println("java:" + results[i]);
        }
        for (int kind = 0; kind < THREADS.length; kind++) System.out.println(runThread(kind));

        for (int kind = 0; kind < HANDLERS.length; kind++) {
            System.out.println(HANDLERS[kind] + ": " + install(kind) + failures(false));
            System.out.println("handled " + fault() + (kind < 2 ? " and " + send() : ""));
        }
        System.out.println("default: " + fateOfChild(false) + " " + fateOfChild(true) + failures(false));
    }
}
