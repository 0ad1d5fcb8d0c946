package java.lang;

abstract class AbstractStringBuilder {
    // The layout that the compiler's stand-ins expect. They may let a string share the array.
    private char[] value;
    private int count;
    private boolean shared;

    AbstractStringBuilder(int capacity) { value = new char[capacity]; }

    private void moveTo(int capacity) {
        char[] other = new char[capacity];
        System.arraycopy(value, 0, other, 0, count);
        value = other;
        shared = false;
    }

    private void reserve(int length) {
        if (length > value.length) moveTo(Math.max(length, value.length + value.length / 2 + 2));
    }

    final void add(char c) {
        if (count == value.length) reserve(count + 1);
        value[count++] = c;
    }

    final void add(String text) {
        if (text == null) text = "null";
        int length = text.length();
        reserve(count + length);
        text.getChars(0, length, value, count);
        count += length;
    }

    final String text() { return new String(value, 0, count); }

    public char charAt(int index) {
        if (index >= 0 && index < count) return value[index];
        throw new StringIndexOutOfBoundsException("length=" + count + "; index=" + index);
    }

    public void setLength(int length) {
        if (length < 0) throw new StringIndexOutOfBoundsException("length=" + length);
        if (shared) moveTo(value.length);
        while (count < length) add('\0');
        count = length;
    }

    public int length() { return count; }
    public int capacity() { return value.length; }
    public CharSequence subSequence(int start, int end) { return text().substring(start, end); }
}
