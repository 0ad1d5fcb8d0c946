package java.io;

/** Standard output or standard error. */
public class PrintStream {
    private final int descriptor;

    /** Only for {@link System}. */
    public PrintStream(int descriptor) { this.descriptor = descriptor; }

    private static native void write(int descriptor, String text);

    public void flush() { }
    public void print(String text) { write(descriptor, text == null ? "null" : text); }
    public void println() { write(descriptor, "\n"); }

    public void println(String text) {
        print(text);
        println();
    }

    public void print(Object value) { print(String.valueOf(value)); }
    public void print(boolean value) { print(String.valueOf(value)); }
    public void print(char[] value) { print(String.valueOf(value)); }
    public void print(int value) { print(String.valueOf(value)); }
    public void print(long value) { print(String.valueOf(value)); }
    public void print(float value) { print(String.valueOf(value)); }
    public void print(double value) { print(String.valueOf(value)); }
    public void print(char value) { print(String.valueOf(value)); }
    public void println(Object value) { println(String.valueOf(value)); }
    public void println(boolean value) { println(String.valueOf(value)); }
    public void println(char[] value) { println(String.valueOf(value)); }
    public void println(int value) { println(String.valueOf(value)); }
    public void println(long value) { println(String.valueOf(value)); }
    public void println(float value) { println(String.valueOf(value)); }
    public void println(double value) { println(String.valueOf(value)); }
    public void println(char value) { println(String.valueOf(value)); }
}
