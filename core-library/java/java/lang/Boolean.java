package java.lang;

public final class Boolean implements java.io.Serializable, Comparable<Boolean> {
    public static final Class<Boolean> TYPE = (Class<Boolean>) boolean[].class.getComponentType();
    public static final Boolean TRUE = new Boolean(true), FALSE = new Boolean(false);

    private final boolean value;

    public Boolean(boolean value) { this.value = value; }

    public static Boolean valueOf(boolean value) { return value ? TRUE : FALSE; }
    public boolean booleanValue() { return value; }
    public int compareTo(Boolean other) { return compare(value, other.value); }
    public boolean equals(Object other) { return other instanceof Boolean && value == ((Boolean) other).value; }
    public int hashCode() { return value ? 1231 : 1237; }
    public String toString() { return toString(value); }
    public static int compare(boolean a, boolean b) { return a == b ? 0 : a ? 1 : -1; }
    public static String toString(boolean value) { return String.valueOf(value); }
}
