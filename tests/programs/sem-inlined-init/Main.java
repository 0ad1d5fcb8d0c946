/** Class initialisation that inlining, hoisting or removing an allocation must not move or lose. */
public class Main {
    static int clock;
    static int[] shared = {1, 1, 1, 1};

    static int say(String text) {
        System.out.println(text + " at " + clock);
        return ++clock;
    }

    static class Getter {
        static int value = say("Getter");
        static int get() { return value; }
    }

    static class Pure {
        static { say("Pure"); }
        static int twice(int x) { return 2 * x; }
    }

    static class Noisy {
        static { say("Noisy"); }
    }

    /** No initialiser of its own, but its superclass has one. */
    static class Quiet extends Noisy {
        static int one() { return 1; }
    }

    static class Point {
        static { say("Point"); }
        int x;

        Point(int x) { this.x = x; }
    }

    static class Rewriter {
        static { shared[0] = 50; shared = new int[] {7, 7, 7, 7}; }
        static int zero() { return 0; }
    }

    static class Late {
        static int value = say("Late");
    }

    static class Second {
        static int value = say("Second");
    }

    static class Wrapper {
        static int second() { return Second.value; }
    }

    static class Reentrant {
        static final int EARLY = peek() + 1;
        static final int LATE = say("Reentrant");
        static final Reentrant INSTANCE = new Reentrant();
        final int seen = peek();

        static int peek() { return LATE; }
    }

    static class Doomed {
        static int value = shared[99];
        static int constant() { return 3; }
    }

    static int rewritten() {
        int before = shared[0];
        int zero = Rewriter.zero();
        return before * 100 + zero + shared[0];
    }

    static int inThirdPass(int count) {
        int sum = 0;
        for (int i = 0; i < count; i++) {
            clock += 100;
            if (i == 2) sum += Late.value;
        }
        return sum;
    }

    static int divideFirst(int divisor) {
        int quotient = 1 / divisor;
        return Wrapper.second() + quotient;
    }

    public static void main(String[] args) {
        clock = 10;
        Getter.get();
        clock = 20;
        say("pure " + Pure.twice(clock));
        say("quiet " + Quiet.one());
        clock = 30;
        say("point " + new Point(clock).x);
        say("rewritten " + rewritten());
        say("late " + inThirdPass(2) + " " + inThirdPass(4));
        try {
            divideFirst(0);
        } catch (ArithmeticException e) {
            say("divided");
        }
        say("second " + divideFirst(1));
        say("reentrant " + Reentrant.EARLY + " " + Reentrant.peek() + " " + Reentrant.INSTANCE.seen);
        try {
            clock = 40;
            clock = Doomed.constant();
        } catch (ExceptionInInitializerError e) {
            say("doomed by " + e.getCause().getClass().getName());
        }
    }
}
