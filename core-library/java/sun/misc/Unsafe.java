package sun.misc;

/** There is only one thread, so the kinds of access differ only in name. */
public final class Unsafe {
    private static final Unsafe THE_ONE = new Unsafe();

    private Unsafe() { }

    public static Unsafe getUnsafe() { return THE_ONE; }

    public native int getInt(Object holder, long offset);
    public native void putInt(Object holder, long offset, int value);
    public int getIntVolatile(Object holder, long offset) { return getInt(holder, offset); }
    public void putIntVolatile(Object holder, long offset, int value) { putInt(holder, offset, value); }
    public void putOrderedInt(Object holder, long offset, int value) { putInt(holder, offset, value); }

    public boolean compareAndSwapInt(Object holder, long offset, int expected, int next) {
        if (getInt(holder, offset) != expected) return false;
        putInt(holder, offset, next);
        return true;
    }

    public native long getLong(Object holder, long offset);
    public native void putLong(Object holder, long offset, long value);
    public long getLongVolatile(Object holder, long offset) { return getLong(holder, offset); }
    public void putLongVolatile(Object holder, long offset, long value) { putLong(holder, offset, value); }
    public void putOrderedLong(Object holder, long offset, long value) { putLong(holder, offset, value); }

    public boolean compareAndSwapLong(Object holder, long offset, long expected, long next) {
        if (getLong(holder, offset) != expected) return false;
        putLong(holder, offset, next);
        return true;
    }

    public native Object getObject(Object holder, long offset);
    public native void putObject(Object holder, long offset, Object value);
    public Object getObjectVolatile(Object holder, long offset) { return getObject(holder, offset); }
    public void putObjectVolatile(Object holder, long offset, Object value) { putObject(holder, offset, value); }
    public void putOrderedObject(Object holder, long offset, Object value) { putObject(holder, offset, value); }

    public boolean compareAndSwapObject(Object holder, long offset, Object expected, Object next) {
        if (getObject(holder, offset) != expected) return false;
        putObject(holder, offset, next);
        return true;
    }
}
