package java.lang;

public final class String implements java.io.Serializable, Comparable<String>, CharSequence {
    // The runtime's layout. A substring shares its array.
    private final char[] value;
    private final int count;
    private int hashCode;
    private final int offset;

    public String() { this(0, 0, new char[0]); }
    public String(String other) { this(other.offset, other.count, other.value); }
    public String(char[] chars) { this(chars, 0, chars.length); }

    public String(char[] chars, int start, int length) {
        this(0, length, copy(chars, start, length));
    }

    private String(int offset, int count, char[] value) {
        this.value = value;
        this.count = count;
        this.offset = offset;
    }

    private static char[] copy(char[] chars, int start, int length) {
        checkRange(start, start + length, chars.length);
        char[] copy = new char[length];
        System.arraycopy(chars, start, copy, 0, length);
        return copy;
    }

    private static void checkRange(int start, int end, int length) {
        if (start < 0 || start > end || end > length) {
            throw new StringIndexOutOfBoundsException("length=" + length + "; start=" + start + "; end=" + end);
        }
    }

    public char charAt(int index) {
        if (index >= 0 && index < count) return value[offset + index];
        throw new StringIndexOutOfBoundsException("length=" + count + "; index=" + index);
    }

    public native int compareTo(String other);
    public native String intern();
    private native int fastIndexOf(int c, int start);

    public int length() { return count; }
    public boolean isEmpty() { return count == 0; }
    public String toString() { return this; }
    public String concat(String other) { return this + other.toString(); }
    public boolean contains(CharSequence part) { return indexOf(part.toString()) >= 0; }
    public boolean startsWith(String prefix) { return startsWith(prefix, 0); }
    public boolean endsWith(String suffix) { return startsWith(suffix, count - suffix.count); }
    public int indexOf(int c) { return indexOf(c, 0); }
    public int indexOf(String part) { return indexOf(part, 0); }
    public String substring(int start) { return substring(start, count); }
    public CharSequence subSequence(int start, int end) { return substring(start, end); }
    public char[] toCharArray() { return copy(value, offset, count); }

    public boolean equals(Object other) {
        return other == this
                || other instanceof String && ((String) other).count == count && compareTo((String) other) == 0;
    }

    public int hashCode() {
        int hash = hashCode;
        if (hash == 0) {
            for (int i = 0; i < count; i++) hash = 31 * hash + value[offset + i];
            hashCode = hash;
        }
        return hash;
    }

    public void getChars(int start, int end, char[] to, int at) {
        checkRange(start, end, count);
        System.arraycopy(value, offset + start, to, at, end - start);
    }

    public int indexOf(int c, int start) {
        if (c <= 0xffff) return fastIndexOf(c, start);
        if (c > 0x10ffff) return -1;
        char[] surrogates = {(char) (0xd7c0 + (c >> 10)), (char) (0xdc00 + (c & 0x3ff))};
        return indexOf(new String(surrogates), start);
    }

    public int indexOf(String part, int start) {
        for (int i = Math.min(Math.max(start, 0), count); i <= count - part.count; i++) {
            if (startsWith(part, i)) return i;
        }
        return -1;
    }

    public int lastIndexOf(int c) {
        int i = count - 1;
        while (i >= 0 && value[offset + i] != c) i--;
        return i;
    }

    public boolean startsWith(String prefix, int at) {
        if (at < 0 || at > count - prefix.count) return false;
        for (int i = 0; i < prefix.count; i++) {
            if (value[offset + at + i] != prefix.value[prefix.offset + i]) return false;
        }
        return true;
    }

    public String substring(int start, int end) {
        checkRange(start, end, count);
        return new String(offset + start, end - start, value);
    }

    public String replace(char from, char to) {
        char[] chars = toCharArray();
        for (int i = 0; i < count; i++) {
            if (chars[i] == from) chars[i] = to;
        }
        return new String(0, count, chars);
    }

    public String trim() {
        int start = 0, end = count;
        while (start < end && charAt(start) <= ' ') start++;
        while (start < end && charAt(end - 1) <= ' ') end--;
        return substring(start, end);
    }

    public static String valueOf(Object value) { return value == null ? "null" : value.toString(); }
    public static String valueOf(boolean value) { return value ? "true" : "false"; }
    public static String valueOf(char value) { return new String(0, 1, new char[] {value}); }
    public static String valueOf(char[] value) { return new String(value); }
    public static String valueOf(int value) { return Long.toString(value); }
    public static String valueOf(long value) { return Long.toString(value); }
    public static String valueOf(float value) { return Float.toString(value); }
    public static String valueOf(double value) { return Double.toString(value); }
}
