package java.lang;

public class Throwable implements java.io.Serializable {
    // The simulator fills these in itself for the exceptions that the runtime throws.
    private Throwable cause;
    private String detailMessage;
    /** A method and a dex pc for each frame, innermost first. */
    private int[] stackState;

    public Throwable() { this(null, null); }
    public Throwable(String message) { this(message, null); }
    public Throwable(Throwable cause) { this(cause == null ? null : cause.toString(), cause); }

    public Throwable(String message, Throwable cause) {
        this.detailMessage = message;
        this.cause = cause;
        fillInStackTrace();
    }

    private static native int[] captureStack();
    private static native Class<?> classOf(int method);
    private static native String fileOf(int method);
    private static native int lineOf(int method, int dexPc);
    private static native String nameOf(int method);

    public final void addSuppressed(Throwable suppressed) { }
    public Throwable getCause() { return cause; }
    public String getLocalizedMessage() { return getMessage(); }
    public String getMessage() { return detailMessage; }
    public void printStackTrace() { printStackTrace(System.err); }

    public Throwable fillInStackTrace() {
        stackState = captureStack();
        return this;
    }

    public Throwable initCause(Throwable cause) {
        this.cause = cause;
        return this;
    }

    public StackTraceElement[] getStackTrace() {
        StackTraceElement[] trace = new StackTraceElement[stackState == null ? 0 : stackState.length / 2];
        for (int i = 0; i < trace.length; i++) {
            int method = stackState[2 * i];
            int line = lineOf(method, stackState[2 * i + 1]);
            trace[i] = new StackTraceElement(classOf(method).getName(), nameOf(method), fileOf(method), line);
        }
        return trace;
    }

    public void printStackTrace(java.io.PrintStream out) {
        out.println(this);
        for (StackTraceElement element : getStackTrace()) out.println("\tat " + element);
        if (cause != null) {
            out.print("Caused by: ");
            cause.printStackTrace(out);
        }
    }

    public String toString() {
        String message = getLocalizedMessage();
        return message == null ? getClass().getName() : getClass().getName() + ": " + message;
    }
}
