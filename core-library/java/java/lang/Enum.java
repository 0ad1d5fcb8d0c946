package java.lang;

public abstract class Enum<E extends Enum<E>> implements java.io.Serializable, Comparable<E> {
    private final String name;
    private final int ordinal;

    protected Enum(String name, int ordinal) {
        this.name = name;
        this.ordinal = ordinal;
    }

    public final int compareTo(E other) { return ordinal - other.ordinal(); }
    public final boolean equals(Object other) { return this == other; }
    protected final void finalize() { }
    public final int hashCode() { return ordinal + name.hashCode(); }
    public final String name() { return name; }
    public final int ordinal() { return ordinal; }
    public String toString() { return name; }
}
