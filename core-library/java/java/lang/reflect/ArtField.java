package java.lang.reflect;

/** A field, in the runtime's layout. */
public final class ArtField {
    private Class<?> declaringClass;
    private int accessFlags, fieldDexIndex, offset;

    private ArtField() { }
}
