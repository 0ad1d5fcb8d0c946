import java.math.BigInteger;
import java.util.*;

/**
 * Library methods whose bodies the app's file holds, and library code whose interface calls, casts,
 * array stores and divisions take a shortcut. Each is tried on the cases that it leaves to the runtime too.
 */
public class Main {
    static volatile boolean done;
    static int finalized;

    static class Loud<T> extends ArrayList<T> {
        @Override public T get(int index) { return super.get(size() - 1 - index); }
        @Override public int size() { return Math.min(super.size(), 2); }
    }

    static class Mortal extends AbstractList<String> {
        public String get(int index) { return null; }
        public int size() { return 0; }
        @Override protected void finalize() { synchronized (Main.class) { finalized++; } }
    }

    /** The frames from the library's method that the app has called, down to the app's own. */
    static String describe(Throwable thrown) {
        StackTraceElement[] trace = thrown.getStackTrace();
        int own = 0;
        while (!trace[own].getClassName().startsWith("Main")) own++;
        String called = own == 0 ? "" : " in " + trace[own - 1].getMethodName();
        return thrown.getClass().getSimpleName() + called + " from " + trace[own].getMethodName();
    }

    static int sum(List<Integer> list, int end) {
        return list.get(0) + list.get(1) + list.get(end - 1) + list.get(end - 2) + list.size();
    }

    static String characters(StringBuilder text, int end) {
        return "" + text.charAt(0) + text.charAt(1) + text.charAt(end - 2) + text.charAt(end - 1);
    }

    static int equal(long[] a, long[] b) {
        return (Arrays.equals(a, b) ? 1 : 0) + (Arrays.equals(b, a) ? 2 : 0)
            + (Arrays.equals(a, a) ? 4 : 0) + (Arrays.equals(a, null) ? 8 : 0);
    }

    static void bodies() {
        List<Integer> plain = new ArrayList<>(Arrays.asList(1, 20, 300)), loud = new Loud<>();
        loud.addAll(plain);
        System.out.println(sum(plain, 3) + " " + sum(new LinkedList<>(plain), 3) + " " + sum(loud, 2));
        for (List<Integer> list : Arrays.asList(plain, null)) {
            try { sum(list, 4); } catch (RuntimeException e) { System.out.println(describe(e)); }
        }
        System.out.println(characters(new StringBuilder("oatmill"), 7));
        try { characters(new StringBuilder("oat"), 4); } catch (IndexOutOfBoundsException e) {
            System.out.println(describe(e));
        }
        System.out.println(equal(new long[3], new long[3]) + " " + equal(new long[] {1}, new long[1]) + " " + equal(null, null));
    }

    /** A loop in a shared body must let the collector in, and still give the right answer. */
    static void longLoops() throws Exception {
        Thread collector = new Thread() {
            public void run() {
                for (int i = 0; i < 5; i++) System.gc();
                done = true;
            }
        };
        long[] a = new long[200000], b = new long[200000];
        b[b.length - 1] = 1;
        int seen = 0;
        collector.start();
        do seen |= 1 << equal(a, b); while (!done);
        collector.join();
        System.out.println(seen);
    }

    static void finalizers() throws Exception {
        for (int i = 0; i < 100; i++) new Mortal();
        for (int i = 0; i < 100 && finalized < 90; i++) {
            System.gc();
            Thread.sleep(20);
            synchronized (Main.class) { }
        }
        System.out.println(finalized >= 90);
    }

    @SuppressWarnings("unchecked")
    static void shortcuts() {
        Set<Object> mixed = new HashSet<Object>(Arrays.<Object>asList("a", 2));
        System.out.println(mixed.equals(new LinkedHashSet<>(mixed)) + " " + mixed.containsAll(new TreeSet<>(Arrays.asList(3))));
        for (Object[] array : new Object[][] {new Object[2], new Number[2], new Comparable[2], new Integer[2], new String[2]}) {
            try {
                new LinkedList<Object>(Arrays.asList(1, null)).toArray(array);
                System.out.print(Arrays.toString(array));
            } catch (ArrayStoreException e) {
                System.out.println(describe(e));
            }
        }
        try { new TreeMap<Object, Object>().put(new Object(), 1); } catch (ClassCastException e) {
            System.out.println(describe(e));
        }
        for (int value : new int[] {Integer.MIN_VALUE, -37, -1, 0, 35, Integer.MAX_VALUE}) {
            System.out.print(Integer.toString(value, 7) + " " + Integer.parseInt(Integer.toString(value, 36), 36) + " ");
        }
        Random random = new Random(7);
        System.out.println(random.nextInt(1000003) + " " + random.nextInt(3) + " " + BigInteger.valueOf(-77).shiftLeft(45));
    }

    public static void main(String[] args) throws Exception {
        // The thread gets its shortcuts along with its lists.
        List<int[]> arrays = new ArrayList<>();
        for (int i = 0; i < 20000; i++) arrays.add(new int[i % 4]);
        bodies();
        shortcuts();
        longLoops();
        finalizers();
    }
}
