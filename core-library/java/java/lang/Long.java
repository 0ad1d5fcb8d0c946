package java.lang;

public final class Long extends Number implements Comparable<Long> {
    public static final Class<Long> TYPE = (Class<Long>) long[].class.getComponentType();
    public static final long MIN_VALUE = 0x8000000000000000L, MAX_VALUE = 0x7fffffffffffffffL;
    private static final Long[] SMALL = new Long[256];

    static {
        for (int i = 0; i < SMALL.length; i++) SMALL[i] = new Long(i - 128);
    }

    private final long value;

    public Long(long value) { this.value = value; }

    public static Long valueOf(long value) { return value >= -128 && value < 128 ? SMALL[(int) value + 128] : new Long(value); }
    public double doubleValue() { return value; }
    public float floatValue() { return value; }
    public int intValue() { return (int) value; }
    public long longValue() { return value; }
    public int compareTo(Long other) { return compare(value, other.value); }
    public boolean equals(Object other) { return other instanceof Long && value == ((Long) other).value; }
    public int hashCode() { return (int) (value ^ value >>> 32); }
    public String toString() { return toString(value); }
    public static int compare(long a, long b) { return a < b ? -1 : a == b ? 0 : 1; }
    public static native int bitCount(long value);
    public static native int numberOfLeadingZeros(long value);
    public static int numberOfTrailingZeros(long value) { return bitCount(~value & value - 1); }
    public static native long parseLong(String text);
    public static native long reverse(long value);
    public static native long reverseBytes(long value);
    public static long rotateLeft(long value, int by) { return value << by | value >>> -by; }
    public static long rotateRight(long value, int by) { return value >>> by | value << -by; }
    public static int signum(long value) { return (int) (value >> 63 | -value >>> 63); }
    public static native String toHexString(long value);
    public static native String toString(long value);
}
