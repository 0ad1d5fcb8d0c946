package java.lang;

public final class Integer extends Number implements Comparable<Integer> {
    public static final Class<Integer> TYPE = (Class<Integer>) int[].class.getComponentType();
    public static final int MIN_VALUE = 0x80000000, MAX_VALUE = 0x7fffffff;
    private static final Integer[] SMALL = new Integer[256];

    static {
        for (int i = 0; i < SMALL.length; i++) SMALL[i] = new Integer(i - 128);
    }

    private final int value;

    public Integer(int value) { this.value = value; }

    public static Integer valueOf(int value) { return value >= -128 && value < 128 ? SMALL[value + 128] : new Integer(value); }
    public double doubleValue() { return value; }
    public float floatValue() { return value; }
    public int intValue() { return value; }
    public long longValue() { return value; }
    public int compareTo(Integer other) { return compare(value, other.value); }
    public boolean equals(Object other) { return other instanceof Integer && value == ((Integer) other).value; }
    public int hashCode() { return value; }
    public String toString() { return toString(value); }
    public static int compare(int a, int b) { return a < b ? -1 : a == b ? 0 : 1; }
    public static String toString(int value) { return String.valueOf(value); }
    public static int bitCount(int value) { return Long.bitCount(value & 0xffffffffL); }
    public static int highestOneBit(int value) { return value & MIN_VALUE >>> numberOfLeadingZeros(value); }
    public static int lowestOneBit(int value) { return value & -value; }
    public static int numberOfLeadingZeros(int value) { return Long.numberOfLeadingZeros(value & 0xffffffffL) - 32; }
    public static int numberOfTrailingZeros(int value) { return bitCount(~value & value - 1); }
    public static int reverse(int value) { return (int) (Long.reverse(value) >>> 32); }
    public static int reverseBytes(int value) { return (int) (Long.reverseBytes(value) >>> 32); }
    public static int rotateLeft(int value, int by) { return value << by | value >>> -by; }
    public static int rotateRight(int value, int by) { return value >>> by | value << -by; }
    public static int signum(int value) { return value >> 31 | -value >>> 31; }
    public static String toHexString(int value) { return Long.toHexString(value & 0xffffffffL); }

    public static int parseInt(String text) {
        long value = Long.parseLong(text);
        if (value != (int) value) throw new NumberFormatException(text);
        return (int) value;
    }
}
