/**
 * A collection needs every thread to stop, so it never ends if one spins without polling. Each
 * kind of cycle here spins until the main thread has collected and read the spinner's stack.
 */
public class Main {
    static volatile boolean spinning, stop;
    static int sink;

    interface Step { int next(int x); }

    static int plain() {
        int x = 0;
        while (!stop) x++;
        return x;
    }

    static int nested(int[] values) {
        int x = 0;
        while (!stop) {
            for (int i = 0; i < values.length; i++) x += values[i];
        }
        return x;
    }

    static long counted(long limit) {
        long x = 0;
        for (long i = 0; i < limit && !stop; i++) x ^= i;
        return x;
    }

    /** The bound is an array's length, but the counter never gets there. */
    static int stuck(int[] values, int step) {
        int x = 0;
        for (int i = 0; i < values.length && !stop; i += step) x += values[i];
        return x;
    }

    static int switching() {
        int state = 0;
        while (true) {
            switch (state) {
                case 0: state = 2; continue;
                case 1: state = stop ? 3 : 0; continue;
                case 2: state = 1; continue;
                default: return state;
            }
        }
    }

    static int throwing(RuntimeException prepared) {
        while (true) {
            try {
                if (stop) return 0;
                throw prepared;
            } catch (RuntimeException e) {
                sink++;
            }
        }
    }

    static int calling(Step step) {
        int x = 0;
        while (!stop) x = step.next(x);
        return x;
    }

    static int recursive(int depth) { return depth == 0 || stop ? 1 : recursive(depth - 1) + recursive(depth - 1); }
    static int mutual(int depth) { return depth == 0 || stop ? 1 : partner(depth) + partner(depth); }
    static int partner(int depth) { return mutual(depth - 1); }

    static int dispatched() {
        return new Step() {
            Step self = this;

            public int next(int depth) { return depth == 0 || stop ? 1 : self.next(depth - 1) + self.next(depth - 1); }
        }.next(80);
    }

    static void spin(int kind) {
        int[] values = new int[100];
        RuntimeException prepared = new RuntimeException();
        Step increment = new Step() {
            public int next(int x) { return x + 1; }
        };
        spinning = true;
        switch (kind) {
            case 0: sink = plain(); break;
            case 1: sink = nested(values); break;
            case 2: sink = (int) counted(Long.MAX_VALUE); break;
            case 3: sink = stuck(values, sink & 0); break;
            case 4: sink = switching(); break;
            case 5: sink = throwing(prepared); break;
            case 6: sink = calling(increment); break;
            case 7: sink = recursive(80); break;
            case 8: sink = mutual(80); break;
            default: sink = dispatched();
        }
    }

    public static void main(String[] args) throws InterruptedException {
        for (int i = 0; i < 10; i++) {
            final int kind = i;
            Thread spinner = new Thread() {
                @Override public void run() { spin(kind); }
            };
            spinning = stop = false;
            spinner.start();
            while (!spinning) Thread.sleep(1);
            Thread.sleep(20);
            System.gc();
            boolean found = false;
            for (StackTraceElement frame : spinner.getStackTrace()) found |= frame.getMethodName().equals("spin");
            stop = true;
            spinner.join();
            System.out.println(kind + " suspended " + found);
        }
    }
}
