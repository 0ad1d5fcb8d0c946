import java.util.Iterator;

/** Loops whose checks are tested beforehand, whose iterators vanish, and that cache their callees. */
public class Main {
    static final int[] EDGES = {
        Integer.MIN_VALUE, Integer.MIN_VALUE + 2, -9, -1, 0, 1, 3, 7, 8, 9,
        Integer.MAX_VALUE - 2, Integer.MAX_VALUE,
    };
    static final int KINDS = 10;

    /** Each loop writes before it can throw, so a check that is lost or early shows. */
    static int sweep(int kind, int[] a, int[] b, int from, int to, int k) {
        int sum = 0;
        switch (kind) {
            case 0: for (int i = from; i < to; i++) sum += a[i]++; break;
            case 1: for (int i = from; i <= to; i++) sum += a[i + k]++; break;
            case 2: for (int i = from; i > to; i--) sum += a[i - 1]++; break;
            case 3: for (int i = from; i >= to; i -= 2) sum += a[k + i]++; break;
            case 4: for (int i = from; i < to; i += 4) sum += a[i + k]++ + a[i + k + 3]; break;
            case 5: for (int i = from, j = k; i < to; i++, j--) a[i] += b[j]; break;
            case 6: for (int i = from; i + 2 < to; i++) sum += a[i]++ + b[k]; break;
            case 7: for (int i = from; i < to; i++) sum += a[i]++ + b[a[i] & 7]; break;
            case 8: for (int i = from; i < to; i++) sum += a[i - from]++ + a[i & 3]; break;
            default: for (int i = from; i - 1 <= to; i += 2) sum += a[i + k]++ + b[1] + b[7]; break;
        }
        return sum;
    }

    static void sweeps() {
        for (int kind = 0; kind < KINDS; kind++) {
            int hash = 0, thrown = 0;
            for (int from : EDGES) {
                for (int to : EDGES) {
                    for (int k : new int[] {0, 2, -from}) {
                        int[] a = new int[8], b = k == 2 && to == 3 ? null : new int[7 + (to & 1)];
                        try {
                            hash = hash * 31 + sweep(kind, a, b, from, to, k);
                        } catch (ArrayIndexOutOfBoundsException e) {
                            thrown++;
                        } catch (NullPointerException e) {
                            thrown += 1000;
                        }
                        for (int element : a) hash = hash * 31 + element;
                    }
                }
            }
            System.out.println("sweep " + kind + ": " + hash + " " + thrown);
        }
    }

    static final class Bag implements Iterable<Object> {
        Object[] items;
        int changes;

        Bag(Object... items) { this.items = items; }

        public Iterator<Object> iterator() { return new Cursor(this); }
    }

    static final class Cursor implements Iterator<Object> {
        final Bag bag;
        final int changes;
        int next;

        Cursor(Bag bag) { this.bag = bag; changes = bag.changes; }

        public boolean hasNext() { return next < bag.items.length; }

        public Object next() {
            if (bag.changes != changes) throw new IllegalStateException("changed at " + next);
            return bag.items[next++];
        }

        public void remove() {}
    }

    static int count(Bag bag, Object trigger) {
        int seen = 0;
        for (Object item : bag) {
            if (item == trigger) bag.changes++;
            seen++;
        }
        return seen;
    }

    static void iterators() {
        Bag bag = new Bag("a", "b", "c", "d");
        for (Object trigger : new Object[] {null, "d", "b", null, "a"}) {
            try {
                System.out.println("saw " + count(bag, trigger));
            } catch (IllegalStateException e) {
                System.out.println(e.getMessage());
            }
        }
    }

    interface Step { int apply(int x); }
    interface Marker {}
    static class Add implements Step { public int apply(int x) { return x + 3; } }
    static class Twice implements Marker, Step { public int apply(int x) { return 2 * x; } }
    static class Again extends Add { public int apply(int x) { return super.apply(x) ^ 5; } }
    static class Same extends Twice {}
    static class Fail implements Step { public int apply(int x) { return x / (x - x); } }

    static int chain(Step[] steps) {
        int x = 1;
        for (Step step : steps) x = step.apply(x);
        return x;
    }

    static int chainCatching(Step[] steps) {
        int x = 1;
        for (Step step : steps) {
            try {
                x = step.apply(x);
            } catch (RuntimeException e) {
                x += 100;
            }
        }
        return x;
    }

    static void caches() {
        Step add = new Add(), twice = new Twice();
        Step[] steps = {add, add, twice, new Same(), twice, new Again(), add, new Add()};
        System.out.println(chain(steps) + " " + chainCatching(steps));
        steps[2] = null;
        steps[4] = new Fail();
        System.out.println(chainCatching(steps));
    }

    /** `Base` has `read` only from its interface, in a slot that means something else to `Other`. */
    interface Gauge { int read(); }
    static abstract class Base implements Gauge { int spare() { return -1; } }
    static class Dial extends Base { public int read() { return 4; } }
    static class Other implements Gauge {
        Object first() { return this; }
        Object further() { return this; }
        public int read() { return 5; }
    }

    static int total(Base base) {
        int sum = 0;
        for (int i = 0; i < 20; i++) sum += base.read();
        return sum;
    }

    static final class Tally {
        static int made = 1;
        int count = made++;
    }

    /** An allocation stands between the making of the iterator and its loop. */
    static int tally(Bag bag) {
        Iterator<Object> items = bag.iterator();
        Tally tally = new Tally();
        while (items.hasNext()) {
            if (items.next() != null) tally.count++;
        }
        return tally.count;
    }

    public static void main(String[] args) {
        sweeps();
        iterators();
        caches();
        System.out.println(total(new Dial()) + new Other().read());
        System.out.println(tally(new Bag("a", null, "c")));
    }
}
