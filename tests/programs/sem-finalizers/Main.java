/** Objects are finalized although their constructors are empty, and although nothing uses them. */
public class Main {
    static final boolean[] FINALIZED = new boolean[7];

    static synchronized void note(int kind) { FINALIZED[kind] = true; }
    static synchronized boolean noted(int kind) { return FINALIZED[kind]; }

    static class Empty { }
    static class AlsoEmpty extends Empty { }

    static class Below extends AlsoEmpty {
        @Override protected void finalize() { note(0); }
    }

    static final class Sealed {
        @Override protected void finalize() { note(1); }
    }

    static class Tagged {
        final int kind;

        Tagged(int kind) { this.kind = kind; }
        @Override protected void finalize() { note(kind); }
    }

    static final class Heir extends Tagged {
        Heir(int kind) { super(kind); }
    }

    /** Once Object's constructor has run, a failure in this one does not cancel finalization. */
    static class Failing extends Empty {
        int quotient;

        Failing(int divisor) { quotient = 1 / divisor; }
        @Override protected void finalize() { note(4); }
    }

    static class Copied implements Cloneable {
        boolean isCopy;

        Copied copy() throws CloneNotSupportedException { return (Copied) clone(); }
        @Override protected void finalize() { if (isCopy) note(5); }
    }

    static int litter() throws CloneNotSupportedException {
        new Below();
        new Sealed();
        int sum = new Tagged(2).kind + new Heir(3).kind;
        try {
            new Failing(0);
        } catch (ArithmeticException e) {
            sum++;
        }
        new Copied().copy().isCopy = true;
        return sum;
    }

    public static void main(String[] args) throws Exception {
        Tagged kept = new Tagged(6);
        System.out.println(litter());
        for (int kind = 0; kind < 6; kind++) {
            for (int i = 0; i < 200 && !noted(kind); i++) {
                System.gc();
                Thread.sleep(10);
            }
            System.out.println(kind + " " + noted(kind));
        }
        System.out.println("kept " + noted(6) + " " + kept.hashCode() * 0);
    }
}
