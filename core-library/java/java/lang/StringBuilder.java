package java.lang;

public final class StringBuilder implements java.io.Serializable, CharSequence {
    private char[] chars;
    private int count;

    public StringBuilder() { this(16); }
    public StringBuilder(int capacity) { chars = new char[capacity]; }

    public StringBuilder(String text) {
        this(text.length() + 16);
        append(text);
    }

    private void reserve(int length) {
        if (length <= chars.length) return;
        char[] larger = new char[Math.max(length, 2 * chars.length)];
        System.arraycopy(chars, 0, larger, 0, count);
        chars = larger;
    }

    public StringBuilder append(char c) {
        if (count == chars.length) reserve(count + 1);
        chars[count++] = c;
        return this;
    }

    public StringBuilder append(String text) {
        if (text == null) text = "null";
        int length = text.length();
        reserve(count + length);
        text.getChars(0, length, chars, count);
        count += length;
        return this;
    }

    public StringBuilder append(Object value) { return append(String.valueOf(value)); }
    public StringBuilder append(boolean value) { return append(String.valueOf(value)); }
    public StringBuilder append(char[] value) { return append(String.valueOf(value)); }
    public StringBuilder append(int value) { return append(String.valueOf(value)); }
    public StringBuilder append(long value) { return append(String.valueOf(value)); }
    public StringBuilder append(float value) { return append(String.valueOf(value)); }
    public StringBuilder append(double value) { return append(String.valueOf(value)); }
    public StringBuilder append(CharSequence value) { return append(String.valueOf(value)); }

    public char charAt(int index) {
        if (index >= 0 && index < count) return chars[index];
        throw new StringIndexOutOfBoundsException("length=" + count + "; index=" + index);
    }

    public void setLength(int length) {
        if (length < 0) throw new StringIndexOutOfBoundsException("length=" + length);
        while (count < length) append('\0');
        count = length;
    }

    public int length() { return count; }
    public CharSequence subSequence(int start, int end) { return toString().substring(start, end); }
    public String toString() { return new String(chars, 0, count); }
}
