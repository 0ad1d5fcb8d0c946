package java.lang;

public final class Double extends Number implements Comparable<Double> {
    public static final Class<Double> TYPE = (Class<Double>) double[].class.getComponentType();
    public static final double MIN_VALUE = 0x1p-1074, MAX_VALUE = 0x1.fffffffffffffp1023;
    public static final double NaN = 0.0 / 0, POSITIVE_INFINITY = 1.0 / 0, NEGATIVE_INFINITY = -1.0 / 0;

    private final double value;

    public Double(double value) { this.value = value; }

    public static Double valueOf(double value) { return new Double(value); }
    public double doubleValue() { return value; }
    public float floatValue() { return (float) value; }
    public int intValue() { return (int) value; }
    public long longValue() { return (long) value; }
    public int compareTo(Double other) { return compare(value, other.value); }
    public boolean equals(Object other) { return other instanceof Double && compare(value, ((Double) other).value) == 0; }
    public int hashCode() { return new Long(doubleToLongBits(value)).hashCode(); }
    public String toString() { return toString(value); }
    public static long doubleToLongBits(double value) { return value != value ? 0x7ff8000000000000L : doubleToRawLongBits(value); }
    public static native long doubleToRawLongBits(double value);
    public static native double longBitsToDouble(long bits);
    public static boolean isInfinite(double value) { return Math.abs(value) == POSITIVE_INFINITY; }
    public static boolean isNaN(double value) { return value != value; }
    public static native String toString(double value);

    public static int compare(double a, double b) {
        return a < b ? -1 : a > b ? 1 : Long.compare(doubleToLongBits(a), doubleToLongBits(b));
    }
}
