package java.lang;

public final class Float extends Number implements Comparable<Float> {
    public static final Class<Float> TYPE = (Class<Float>) float[].class.getComponentType();
    public static final float MIN_VALUE = 0x1p-149f, MAX_VALUE = 0x1.fffffep127f;
    public static final float NaN = 0f / 0, POSITIVE_INFINITY = 1f / 0, NEGATIVE_INFINITY = -1f / 0;

    private final float value;

    public Float(float value) { this.value = value; }

    public static Float valueOf(float value) { return new Float(value); }
    public double doubleValue() { return value; }
    public float floatValue() { return value; }
    public int intValue() { return (int) value; }
    public long longValue() { return (long) value; }
    public int compareTo(Float other) { return compare(value, other.value); }
    public boolean equals(Object other) { return other instanceof Float && compare(value, ((Float) other).value) == 0; }
    public int hashCode() { return floatToIntBits(value); }
    public String toString() { return toString(value); }
    public static int floatToIntBits(float value) { return value != value ? 0x7fc00000 : floatToRawIntBits(value); }
    public static native int floatToRawIntBits(float value);
    public static native float intBitsToFloat(int bits);
    public static boolean isInfinite(float value) { return Math.abs(value) == POSITIVE_INFINITY; }
    public static boolean isNaN(float value) { return value != value; }
    public static native String toString(float value);

    public static int compare(float a, float b) {
        return a < b ? -1 : a > b ? 1 : Long.compare(floatToIntBits(a), floatToIntBits(b));
    }
}
