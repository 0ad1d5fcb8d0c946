/** Objects and arrays of every small size start as zeros, and keep clear of each other. */
public class Main {
    static class Empty {}

    static class Small {
        int a;
    }

    static class Odd extends Small {
        int b;
        Object next;
    }

    static class Wide extends Odd {
        long c, d, e;
    }

    /** Its own initialiser allocates it, before it is initialised. */
    static class Early {
        static final Early FIRST = new Early();
        static int made = 100;
        final int seen = made++;
    }

    static final int KEPT = 499;
    static final Object[] kept = new Object[KEPT];
    static int seed = 1;
    static int errors;

    static int random(int bound) {
        seed = seed * 1103515245 + 12345;
        return (seed >>> 8) % bound;
    }

    static void expect(boolean condition) {
        if (!condition) errors++;
    }

    /** Makes something, checks that it is blank, and fills it with ones. */
    static Object make() {
        switch (random(10)) {
            case 0:
                return new Empty();
            case 1: {
                Small small = new Small();
                expect(small.a == 0);
                small.a = -1;
                return small;
            }
            case 2: {
                Odd odd = new Odd();
                expect(odd.a == 0 && odd.b == 0 && odd.next == null);
                odd.a = odd.b = -1;
                odd.next = new Empty();
                return odd;
            }
            case 3: {
                Wide wide = new Wide();
                expect((wide.a | wide.b | wide.c | wide.d | wide.e) == 0 && wide.next == null);
                wide.c = wide.d = wide.e = wide.a = wide.b = -1;
                wide.next = new int[] {1, 2, 3};
                return wide;
            }
            case 4: {
                byte[] bytes = new byte[random(540)];
                for (int i = 0; i < bytes.length; i++) errors += bytes[i]--;
                return bytes;
            }
            case 5: {
                short[] shorts = new short[random(270)];
                for (int i = 0; i < shorts.length; i++) errors += shorts[i]--;
                return shorts;
            }
            case 6: {
                int[] ints = new int[random(135)];
                for (int i = 0; i < ints.length; i++) errors += ints[i]--;
                return ints;
            }
            case 7: {
                long[] longs = new long[random(68)];
                for (int i = 0; i < longs.length; i++) expect(longs[i]-- == 0);
                return longs;
            }
            case 8: {
                Object[] objects = new Object[random(135)];
                for (int i = 0; i < objects.length; i++) expect(objects[i] == null);
                if (objects.length > 0) objects[objects.length - 1] = new Empty();
                return objects;
            }
            default:
                return new double[random(3)][random(5)];
        }
    }

    /** Looks at the end of something, where a neighbour would have overwritten it. */
    static void check(Object old) {
        if (old instanceof Wide) {
            expect(((Wide) old).e == -1 && ((int[]) ((Wide) old).next)[2] == 3);
        } else if (old instanceof Odd) {
            expect(((Odd) old).b == -1 && ((Odd) old).next instanceof Empty);
        } else if (old instanceof Small) {
            expect(((Small) old).a == -1);
        } else if (old instanceof byte[]) {
            byte[] bytes = (byte[]) old;
            expect(bytes.length == 0 || bytes[bytes.length - 1] == -1);
        } else if (old instanceof short[]) {
            short[] shorts = (short[]) old;
            expect(shorts.length == 0 || shorts[shorts.length - 1] == -1);
        } else if (old instanceof int[]) {
            int[] ints = (int[]) old;
            expect(ints.length == 0 || ints[ints.length - 1] == -1);
        } else if (old instanceof long[]) {
            long[] longs = (long[]) old;
            expect(longs.length == 0 || longs[longs.length - 1] == -1);
        }
    }

    static String sized(int length) {
        try {
            return "" + new byte[length].length + " " + new long[length].length;
        } catch (NegativeArraySizeException e) {
            return "negative";
        } catch (OutOfMemoryError e) {
            return "too large";
        }
    }

    public static void main(String[] args) {
        int rounds = args.length > 0 ? Integer.parseInt(args[0]) : 6;
        for (int round = 0; round < rounds; round++) {
            // The survivors leave holes of every size.
            for (int i = 0; i < 500; i++) {
                int slot = random(KEPT);
                check(kept[slot]);
                kept[slot] = make();
            }
            System.gc();
        }
        System.out.println("errors " + errors);
        System.out.println(new Early().seen + " " + Early.FIRST.seen + " " + new Early().seen);
        int[] lengths = {0, 61, 62, 496, 497, -1, Integer.MIN_VALUE, 1 << 29, Integer.MAX_VALUE};
        for (int length : lengths) System.out.println(length + ": " + sized(length));
    }
}
