package java.lang;

public final class Short extends Number implements Comparable<Short> {
    public static final Class<Short> TYPE = (Class<Short>) short[].class.getComponentType();
    public static final short MIN_VALUE = -32768, MAX_VALUE = 32767;
    private static final Short[] SMALL = new Short[256];

    static {
        for (int i = 0; i < SMALL.length; i++) SMALL[i] = new Short((short) (i - 128));
    }

    private final short value;

    public Short(short value) { this.value = value; }

    public static Short valueOf(short value) { return value >= -128 && value < 128 ? SMALL[value + 128] : new Short(value); }
    public double doubleValue() { return value; }
    public float floatValue() { return value; }
    public int intValue() { return value; }
    public long longValue() { return value; }
    public int compareTo(Short other) { return compare(value, other.value); }
    public boolean equals(Object other) { return other instanceof Short && value == ((Short) other).value; }
    public int hashCode() { return value; }
    public String toString() { return toString(value); }
    public static int compare(short a, short b) { return a - b; }
    public static String toString(short value) { return String.valueOf(value); }
}
