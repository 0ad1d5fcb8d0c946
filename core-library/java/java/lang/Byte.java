package java.lang;

public final class Byte extends Number implements Comparable<Byte> {
    public static final Class<Byte> TYPE = (Class<Byte>) byte[].class.getComponentType();
    public static final byte MIN_VALUE = -128, MAX_VALUE = 127;
    private static final Byte[] SMALL = new Byte[256];

    static {
        for (int i = 0; i < SMALL.length; i++) SMALL[i] = new Byte((byte) (i - 128));
    }

    private final byte value;

    public Byte(byte value) { this.value = value; }

    public static Byte valueOf(byte value) { return SMALL[value + 128]; }
    public double doubleValue() { return value; }
    public float floatValue() { return value; }
    public int intValue() { return value; }
    public long longValue() { return value; }
    public int compareTo(Byte other) { return compare(value, other.value); }
    public boolean equals(Object other) { return other instanceof Byte && value == ((Byte) other).value; }
    public int hashCode() { return value; }
    public String toString() { return toString(value); }
    public static int compare(byte a, byte b) { return a - b; }
    public static String toString(byte value) { return String.valueOf(value); }
}
