package java.lang;

public final class StringBuilder extends AbstractStringBuilder implements java.io.Serializable, CharSequence {
    public StringBuilder() { super(16); }
    public StringBuilder(int capacity) { super(capacity); }

    public StringBuilder(String text) {
        super(text.length() + 16);
        add(text);
    }

    public StringBuilder append(char c) {
        add(c);
        return this;
    }

    public StringBuilder append(String text) {
        add(text);
        return this;
    }

    public StringBuilder append(char[] chars, int start, int length) { return append(new String(chars, start, length)); }
    public StringBuilder append(Object value) { return append(String.valueOf(value)); }
    public StringBuilder append(boolean value) { return append(String.valueOf(value)); }
    public StringBuilder append(char[] value) { return append(String.valueOf(value)); }
    public StringBuilder append(int value) { return append(String.valueOf(value)); }
    public StringBuilder append(long value) { return append(String.valueOf(value)); }
    public StringBuilder append(float value) { return append(String.valueOf(value)); }
    public StringBuilder append(double value) { return append(String.valueOf(value)); }
    public StringBuilder append(CharSequence value) { return append(String.valueOf(value)); }

    public String toString() { return text(); }
}
