package java.lang.ref;

public final class FinalizerReference {
    private FinalizerReference() { }

    /** Arranges for the object's finalizer to run once it is unreachable. */
    public static native void add(Object referent);
}
