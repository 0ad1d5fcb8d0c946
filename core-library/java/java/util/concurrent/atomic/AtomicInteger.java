package java.util.concurrent.atomic;

/** There is only one thread. */
public class AtomicInteger {
    private volatile int value;

    public AtomicInteger(int value) { this.value = value; }

    public final int get() { return value; }
    public final void set(int next) { value = next; }
    public final void lazySet(int next) { value = next; }

    public final int getAndSet(int next) {
        int old = value;
        value = next;
        return old;
    }

    public final boolean compareAndSet(int expected, int next) {
        if (value != expected) return false;
        value = next;
        return true;
    }

    public final int addAndGet(int amount) { return value += amount; }
    public final int getAndAdd(int amount) { return (value += amount) - amount; }
    public final int incrementAndGet() { return ++value; }
    public final int getAndIncrement() { return value++; }
    public final int decrementAndGet() { return --value; }
    public final int getAndDecrement() { return value--; }
}
