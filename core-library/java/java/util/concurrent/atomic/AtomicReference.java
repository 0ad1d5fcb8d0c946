package java.util.concurrent.atomic;

/** There is only one thread. */
public class AtomicReference<V> {
    private volatile V value;

    public AtomicReference(V value) { this.value = value; }

    public final V get() { return value; }
    public final void set(V next) { value = next; }
    public final void lazySet(V next) { value = next; }

    public final V getAndSet(V next) {
        V old = value;
        value = next;
        return old;
    }

    public final boolean compareAndSet(V expected, V next) {
        if (value != expected) return false;
        value = next;
        return true;
    }
}
