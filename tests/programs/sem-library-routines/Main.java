import java.util.Arrays;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicReference;

/** The library methods that the compiler does by itself, at the edges of their common cases. */
public class Main {
    static long sum;

    static void mix(long value) {
        sum = (sum ^ value ^ value >>> 32) * 0x100000001b3L + 1;
    }

    static void report(String name) {
        System.out.println(name + " " + Long.toHexString(sum));
        sum = 0;
    }

    static void mix(RuntimeException e) {
        mix(e instanceof NullPointerException ? 1 : e instanceof ArrayStoreException ? 2 : 3);
    }

    static final Integer[] BOXES = new Integer[64];
    static final int KINDS = 10;

    static Object array(int kind, int length) {
        switch (kind) {
            case 0: { boolean[] a = new boolean[length]; for (int i = 0; i < length; i++) a[i] = i % 3 == 0; return a; }
            case 1: { byte[] a = new byte[length]; for (int i = 0; i < length; i++) a[i] = (byte) ~i; return a; }
            case 2: { char[] a = new char[length]; for (int i = 0; i < length; i++) a[i] = (char) ~i; return a; }
            case 3: { short[] a = new short[length]; for (int i = 0; i < length; i++) a[i] = (short) ~i; return a; }
            case 4: { int[] a = new int[length]; for (int i = 0; i < length; i++) a[i] = ~i; return a; }
            case 5: { long[] a = new long[length]; for (int i = 0; i < length; i++) a[i] = ~i * 0x100000001L; return a; }
            case 6: { float[] a = new float[length]; for (int i = 0; i < length; i++) a[i] = ~i; return a; }
            case 7: { double[] a = new double[length]; for (int i = 0; i < length; i++) a[i] = i / 3.0; return a; }
            default:
                Object[] a = kind == 8 ? new Object[length] : new Integer[length];
                for (int i = 0; i < length; i++) a[i] = i % 7 == 0 ? new Integer(i) : BOXES[i & 63];
                return a;
        }
    }

    static void mixAll(Object o) {
        if (o instanceof boolean[]) for (boolean x : (boolean[]) o) mix(x ? 1 : 0);
        else if (o instanceof byte[]) for (byte x : (byte[]) o) mix(x);
        else if (o instanceof char[]) for (char x : (char[]) o) mix(x);
        else if (o instanceof short[]) for (short x : (short[]) o) mix(x);
        else if (o instanceof int[]) for (int x : (int[]) o) mix(x);
        else if (o instanceof long[]) for (long x : (long[]) o) mix(x);
        else if (o instanceof float[]) for (float x : (float[]) o) mix(Float.floatToIntBits(x));
        else if (o instanceof double[]) for (double x : (double[]) o) mix(Double.doubleToLongBits(x));
        else for (Object x : (Object[]) o) mix(x == null ? -1 : x.hashCode());
    }

    static void copy(Object source, int from, Object target, int to, int count) {
        try {
            System.arraycopy(source, from, target, to, count);
        } catch (RuntimeException e) {
            mix(e);
        }
    }

    static final int[] COUNTS = {0, 1, 3, 4, 8, 15, 16, 17, 35};
    static final int[] STARTS = {0, 1, 2, 4};

    static void copies() {
        for (int kind = 0; kind < KINDS; kind++) {
            for (int count : COUNTS) {
                Object source = array(kind, 40), target = array(kind, 41);
                for (int from : STARTS) {
                    for (int to : STARTS) {
                        copy(source, from, target, to + from, count);
                        copy(target, from, target, to, count);
                        mixAll(target);
                    }
                }
            }
            Object large = array(kind, 700), small = array(kind, 5);
            copy(large, 0, large, 4, 690);
            copy(large, 9, large, 1, 690);
            mixAll(large);
            int[][] wrong = {{-1, 0, 1}, {0, -1, 1}, {0, 0, -1}, {5, 0, 1}, {0, 5, 1}, {5, 5, 0}, {6, 0, 0}, {1, 1, Integer.MAX_VALUE}};
            for (int[] args : wrong) copy(small, args[0], small, args[1], args[2]);
            for (int other = 0; other < KINDS; other++) {
                Object target = array(other, 6);
                copy(small, 0, target, 1, 4);
                mixAll(target);
            }
            copy(null, 0, small, 0, 0);
            copy(small, 0, null, 0, 0);
            copy("text", 0, small, 0, 0);
            copy(small, 0, "text", 0, 0);
        }
        copy("text", 0, "text", 0, 0);
        copy(new Object[] {1, "two"}, 0, new Integer[2], 0, 2);
        report("arraycopy");
    }

    /** Here the compiler can see the class of one array. */
    static void typedCopies() {
        for (int kind = 0; kind < KINDS; kind++) {
            Object source = array(kind, 20);
            for (int known = 0; known < 5; known++) {
                try {
                    if (known == 0) { byte[] a = new byte[21]; System.arraycopy(source, 0, a, 1, 20); mixAll(a); }
                    if (known == 1) { char[] a = new char[21]; System.arraycopy(source, 2, a, 0, 18); mixAll(a); }
                    if (known == 2) { int[] a = new int[21]; System.arraycopy(source, 1, a, 2, 19); mixAll(a); }
                    if (known == 3) { long[] a = new long[21]; System.arraycopy(source, 1, a, 2, 19); mixAll(a); }
                    if (known == 4) { Object[] a = new Object[21]; System.arraycopy(source, 0, a, 0, 20); mixAll(a); }
                } catch (RuntimeException e) {
                    mix(e);
                }
            }
        }
        report("typed arraycopy");
    }

    static void fill(Object o, int start, int end) {
        boolean all = start == 99;
        try {
            if (o instanceof boolean[]) { if (all) Arrays.fill((boolean[]) o, true); else Arrays.fill((boolean[]) o, start, end, end % 2 == 0); }
            else if (o instanceof byte[]) { if (all) Arrays.fill((byte[]) o, (byte) -3); else Arrays.fill((byte[]) o, start, end, (byte) -end); }
            else if (o instanceof char[]) { if (all) Arrays.fill((char[]) o, '\ufedc'); else Arrays.fill((char[]) o, start, end, (char) -end); }
            else if (o instanceof short[]) { if (all) Arrays.fill((short[]) o, (short) -3); else Arrays.fill((short[]) o, start, end, (short) -end); }
            else if (o instanceof int[]) { if (all) Arrays.fill((int[]) o, -3); else Arrays.fill((int[]) o, start, end, -end); }
            else if (o instanceof long[]) { if (all) Arrays.fill((long[]) o, 5L << 31); else Arrays.fill((long[]) o, start, end, end * 0x300000001L); }
            else if (o instanceof float[]) { if (all) Arrays.fill((float[]) o, 0.1f); else Arrays.fill((float[]) o, start, end, end / 7f); }
            else if (o instanceof double[]) { if (all) Arrays.fill((double[]) o, 0.1); else Arrays.fill((double[]) o, start, end, end / 7.0); }
            else if (all) Arrays.fill((Object[]) o, new Integer(end));
            else Arrays.fill((Object[]) o, start, end, end % 3 == 0 ? null : end % 3 == 1 ? (Object) "text" : new Integer(end));
        } catch (RuntimeException e) {
            mix(e);
        }
    }

    static void fills() {
        for (int kind = 0; kind < KINDS; kind++) {
            for (int count : COUNTS) {
                Object whole = array(kind, count), part = array(kind, 40);
                fill(whole, 99, count);
                mixAll(whole);
                for (int start : STARTS) {
                    fill(part, start, start + count);
                    mixAll(part);
                }
            }
            Object large = array(kind, 700);
            int[][] ranges = {{3, 698}, {-1, 2}, {2, 1}, {0, 701}, {700, 700}, {701, 701}};
            for (int[] range : ranges) fill(large, range[0], range[1]);
            mixAll(large);
        }
        fill(null, 99, 0);
        fill(null, 0, 0);
        report("fill");
    }

    static class Sheep implements Cloneable {
        long wool = 0x123456789L;
        Object name = "name " + sum;
        byte age = 3;

        Sheep twin() throws CloneNotSupportedException {
            return (Sheep) clone();
        }
    }

    static class Goat {
        Object twin() throws CloneNotSupportedException {
            return clone();
        }
    }

    static void clones() throws CloneNotSupportedException {
        for (int length : new int[] {0, 1, 2, 3, 5, 9, 61, 62, 124, 125, 497}) {
            mixAll(((byte[]) array(1, length)).clone());
            mixAll(((char[]) array(2, length)).clone());
            mixAll(((int[]) array(4, length)).clone());
            mixAll(((double[]) array(7, length)).clone());
            Object[] objects = (Object[]) array(9, length), twin = objects.clone();
            mix(twin != objects && twin instanceof Integer[] ? 1 : 0);
            mixAll(twin);
            Sheep sheep = new Sheep().twin();
            mix(sheep.wool + sheep.name.hashCode() + sheep.age);
        }
        try {
            mixAll(new Goat().twin());
        } catch (CloneNotSupportedException e) {
            mix(5);
        }
        report("clone");
    }

    static void strings() {
        char[] letters = new char[600];
        for (int i = 0; i < letters.length; i++) letters[i] = (char) ('a' + i % 23 + (i == 590 ? 0xf000 : 0));
        String whole = new String(letters);
        String[] texts = {"", "a", "ab", "\u0000", "abcdefghijklmnopq", whole.substring(0, 17), whole.substring(23, 41), whole, new String(letters), whole.substring(1)};
        for (String text : texts) {
            mix(text.hashCode());
            mix(text.hashCode());
            for (String other : texts) mix(text.equals(other) ? 7 : text.compareTo(other));
            mix(text.equals(null) || text.equals(letters) ? 1 : 0);
            for (int c : new int[] {'a', 'q', 0, letters[590], 0x10061}) {
                mix(text.indexOf(c));
                for (int start : new int[] {-5, 1, 17, 600, Integer.MAX_VALUE}) mix(text.indexOf(c, start));
            }
            int[][] ranges = {{0, 0, 20}, {0, 1, 0}, {1, 17, 3}, {0, 17, 2}, {0, 17, 4}, {-1, 1, 0}, {2, 1, 0}, {0, 1, -1}, {0, 0, 21}};
            for (int[] range : ranges) {
                char[] target = new char[20];
                try {
                    text.getChars(range[0], range[1], target, range[2]);
                } catch (RuntimeException e) {
                    mix(e);
                }
                mixAll(target);
            }
        }
        report("strings");
    }

    static void rounding() {
        double[] values = {0, 0.3, 0.5, 0.7, 1, 1.5, 2.5, 3.49, 1e-300, 1073741823.4, 1073741823.5, 2147483647.5, 1e15 + 0.5,
            4503599627370495.5, 4503599627370496.0, 1e19, 1e300, 1 / 0.0, 0 / 0.0};
        for (double magnitude : values) {
            for (double x : new double[] {magnitude, -magnitude}) {
                mix(Double.doubleToLongBits(Math.floor(x)));
                mix(Double.doubleToLongBits(Math.ceil(x)));
                mix(Double.doubleToLongBits(Math.rint(x)));
                // Beyond these, Android 4.4's own methods differ from later ones.
                if (!(magnitude > 1e15)) mix(Math.round(x));
                if (!(magnitude > 2e9)) mix(Math.round((float) x));
                for (double y : new double[] {0, -0.0, 1, 0 / 0.0}) {
                    mix(Double.doubleToLongBits(Math.min(x, y)) + Double.doubleToLongBits(Math.max(x, y)) * 3);
                    mix(Float.floatToIntBits(Math.min((float) x, (float) y)) + Float.floatToIntBits(Math.max((float) x, (float) y)) * 3L);
                }
            }
        }
        report("rounding");
    }

    static void longs() {
        for (int i = 0; i < 64 * 6; i++) {
            long power = 1L << i / 6, x = (i % 2 == 0 ? power : -power) + i / 2 % 3 - 1;
            mix(Long.numberOfLeadingZeros(x) + 100 * Long.numberOfTrailingZeros(x) + 10000 * Integer.numberOfTrailingZeros((int) x));
            mix(Long.reverseBytes(x));
            for (long y = x, n = 0; n < 3; n++, y = y / 21 * 21 - (n & 1)) {
                mix(y / 3 + y % 3 * 5);
                mix(y / 7 - y % -7);
                mix(y / -10 + y % 1000);
                mix(y / 1000000007 + y % 86400000);
                mix(y / 0x100000001L + y % 1000000000000000000L);
                mix(y / Long.MAX_VALUE + y % -Long.MAX_VALUE + y / Long.MIN_VALUE);
            }
        }
        report("longs");
    }

    static void atomics() {
        AtomicInteger i = new AtomicInteger(Integer.MAX_VALUE);
        AtomicLong l = new AtomicLong(0xffffffffL);
        AtomicReference<Object> r = new AtomicReference<Object>(null);
        for (int n = 0; n < 3; n++) {
            mix(i.incrementAndGet() + 3L * i.getAndIncrement() + 5L * i.addAndGet(n) + 7L * i.getAndAdd(-9));
            mix(i.decrementAndGet() + 3L * i.getAndDecrement() + 5L * i.getAndSet(n));
            mix(i.compareAndSet(1, 8) ? i.get() : -i.get());
            i.lazySet(i.get() + 1);
            i.set(i.get() * 3);
            mix(l.incrementAndGet() + 3 * l.getAndIncrement() + 5 * l.addAndGet(1L << 40) + 7 * l.getAndAdd(-9));
            mix(l.getAndSet(1L << 32 * n) + 3 * l.decrementAndGet() + 5 * l.getAndDecrement());
            mix(l.compareAndSet(0xfffffffeL, -8L << 32) ? l.get() : -l.get());
            l.lazySet(l.get() + 1);
            l.set(l.get() * 3);
            System.gc();
            Object first = "first " + n;
            mix(r.getAndSet(first) == null ? 1 : 2);
            System.gc();
            mix(r.compareAndSet(null, "no") ? 1 : r.compareAndSet(first, "second " + n) ? 2 : 3);
            System.gc();
            r.lazySet(r.get() + "!");
            System.gc();
            r.set(r.get() + "?");
            mix(r.get().hashCode());
        }
        try {
            i = null;
            i.incrementAndGet();
        } catch (NullPointerException e) {
            mix(e);
        }
        report("atomics");
    }

    static void identities() {
        Object object = new Object();
        int hash = System.identityHashCode(object);
        System.gc();
        System.out.println("identity " + (hash == object.hashCode()) + " " + System.identityHashCode(null));
    }

    public static void main(String[] args) throws CloneNotSupportedException {
        for (int i = 0; i < BOXES.length; i++) BOXES[i] = i % 9 == 0 ? null : new Integer(i);
        copies();
        typedCopies();
        fills();
        clones();
        strings();
        rounding();
        longs();
        atomics();
        identities();
    }
}
