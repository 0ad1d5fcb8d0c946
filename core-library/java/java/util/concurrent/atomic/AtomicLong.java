package java.util.concurrent.atomic;

/** There is only one thread. */
public class AtomicLong {
    private volatile long value;

    public AtomicLong(long value) { this.value = value; }

    public final long get() { return value; }
    public final void set(long next) { value = next; }
    public final void lazySet(long next) { value = next; }

    public final long getAndSet(long next) {
        long old = value;
        value = next;
        return old;
    }

    public final boolean compareAndSet(long expected, long next) {
        if (value != expected) return false;
        value = next;
        return true;
    }

    public final long addAndGet(long amount) { return value += amount; }
    public final long getAndAdd(long amount) { return (value += amount) - amount; }
    public final long incrementAndGet() { return ++value; }
    public final long getAndIncrement() { return value++; }
    public final long decrementAndGet() { return --value; }
    public final long getAndDecrement() { return value--; }
}
