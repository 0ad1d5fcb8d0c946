package java.lang;

public final class Character implements java.io.Serializable, Comparable<Character> {
    public static final Class<Character> TYPE = (Class<Character>) char[].class.getComponentType();
    public static final char MIN_VALUE = 0, MAX_VALUE = 0xffff;
    private static final Character[] SMALL = new Character[128];

    static {
        for (int i = 0; i < SMALL.length; i++) SMALL[i] = new Character((char) i);
    }

    private final char value;

    public Character(char value) { this.value = value; }

    public static Character valueOf(char value) { return value < 128 ? SMALL[value] : new Character(value); }
    public char charValue() { return value; }
    public int compareTo(Character other) { return compare(value, other.value); }
    public boolean equals(Object other) { return other instanceof Character && value == ((Character) other).value; }
    public int hashCode() { return value; }
    public String toString() { return toString(value); }
    public static int compare(char a, char b) { return a - b; }
    public static String toString(char value) { return String.valueOf(value); }
}
