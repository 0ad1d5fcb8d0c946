package java.lang;

public final class StringBuffer extends AbstractStringBuilder implements java.io.Serializable, CharSequence {
    public StringBuffer() { super(16); }
    public StringBuffer(int capacity) { super(capacity); }

    public StringBuffer(String text) {
        super(text.length() + 16);
        add(text);
    }

    public synchronized StringBuffer append(char c) {
        add(c);
        return this;
    }

    public synchronized StringBuffer append(String text) {
        add(text);
        return this;
    }

    public StringBuffer append(char[] chars, int start, int length) { return append(new String(chars, start, length)); }
    public StringBuffer append(Object value) { return append(String.valueOf(value)); }
    public StringBuffer append(boolean value) { return append(String.valueOf(value)); }
    public StringBuffer append(char[] value) { return append(String.valueOf(value)); }
    public StringBuffer append(int value) { return append(String.valueOf(value)); }
    public StringBuffer append(long value) { return append(String.valueOf(value)); }
    public StringBuffer append(float value) { return append(String.valueOf(value)); }
    public StringBuffer append(double value) { return append(String.valueOf(value)); }
    public StringBuffer append(CharSequence value) { return append(String.valueOf(value)); }

    public synchronized String toString() { return text(); }
}
