// Threads wait inside frames of every kind when a debugger attaches. The interpreter then finishes
// each frame, and collects while it holds them.
import java.util.concurrent.CountDownLatch;

public class Main {
    static native void attach();

    static final int KINDS = 8;
    static final CountDownLatch waiting = new CountDownLatch(KINDS), attached = new CountDownLatch(1);
    static int seed = 3;

    static int pause() {
        System.gc();
        waiting.countDown();
        try { attached.await(); } catch (InterruptedException e) { throw new AssertionError(e); }
        System.gc();
        return 1;
    }

    static String numbers(int n) {
        long wide = n * 0x100000001L;
        double real = n / 4.0;
        float single = n / 8f;
        boolean odd = n % 2 == 1;
        long merged = odd ? 5L : 5L << 32 | 5L;
        int paused = pause();
        return wide + " " + real + " " + single + " " + odd + " " + merged + " " + paused;
    }

    static String deadReferences(int n) {
        Object first = new int[n], second = new StringBuilder("dead").append(n);
        String kept = second.toString();
        System.gc();
        int length = ((int[]) first).length + pause();
        return kept + " " + length;
    }

    static String arguments(int a, String b, long c, String d, double e, int f) {
        a += f;
        d = d + b;
        b = null;
        c *= a;
        f = pause();
        return a + " " + b + " " + c + " " + d + " " + e + " " + f;
    }

    static String loop(int[] values) {
        long sum = 0;
        String last = "";
        for (int i = 0; i < values.length; i++) {
            sum = sum * 31 + values[i];
            if (i == 2) sum += pause(); else last = last + i;
        }
        return sum + " " + last;
    }

    static String handler(int n) {
        String before = "before" + n;
        int step = 0;
        try {
            step = pause();
            step = step / (n - n);
        } catch (ArithmeticException e) {
            return before + " " + step;
        }
        return "not reached";
    }

    int count;

    synchronized String locks(Object other) {
        synchronized (other) {
            count += pause();
            return Thread.holdsLock(this) + " " + Thread.holdsLock(other) + " " + count;
        }
    }

    static int recursion(int depth) {
        return depth == 0 ? pause() : depth * 10 + recursion(depth - 1) + depth;
    }

    // Its short path is inlined, so the frame stands in the fallback.
    static int sometimes(int i) { return i == 500 ? pause() : i & 3; }

    static String fallback(int n) {
        int sum = 0;
        double scale = n;
        for (int i = 0; i < 1000; i++) { sum += sometimes(i) * n; scale += 0.5; }
        return sum + " " + (long) scale;
    }

    static String run(int kind) {
        switch (kind) {
            case 0: return numbers(seed);
            case 1: return deadReferences(seed);
            case 2: return arguments(seed, "b" + seed, 1L << 40, "d" + seed, 0.25, 4);
            case 3: return loop(new int[] {seed, 5, 7, 11});
            case 4: return handler(seed);
            case 5: return new Main().locks(new Object());
            case 6: return "" + recursion(seed);
            default: return fallback(seed);
        }
    }

    public static void main(String[] args) throws Exception {
        if (args.length > 0) System.load(args[0]);
        final String[] results = new String[KINDS];
        Thread[] threads = new Thread[KINDS];
        for (int i = 0; i < KINDS; i++) {
            final int kind = i;
            threads[i] = new Thread() { public void run() { results[kind] = Main.run(kind); } };
            threads[i].start();
        }
        waiting.await();
        if (args.length > 0) attach();
        attached.countDown();
        for (int i = 0; i < KINDS; i++) {
            threads[i].join();
            System.out.println(results[i]);
        }
        Runtime.getRuntime().halt(0);
    }
}
