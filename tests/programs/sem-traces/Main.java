/** Stack traces and side effects when small methods, which a compiler would inline, throw. */
public class Main {
    interface Source { int get(int index); }

    static class Cell implements Source {
        Cell next;
        int[] values;
        Object[] slots = new String[1];
        int writes;

        Cell() { }

        Cell(int[] values, int index) {
            this.values = values;
            writes = values[index];
        }

        Cell next() { return next; }
        int second() { return next().writes; }
        int third() { return next().second(); }
        public int get(int index) { return values[index]; }
        final int ratio(int divisor) { return 100 / divisor; }
        private long remainder(long divisor) { return 100 % divisor; }
        synchronized int locked() { return next.writes; }

        /** The count must rise exactly once, although the store after it fails. */
        void put(int index, int value) {
            writes++;
            values[index] = value;
        }

        void store(Object value) {
            writes++;
            slots[0] = value;
        }
    }

    static class Shifted extends Cell {
        @Override public int get(int index) { return super.get(index + 1); }
    }

    static int counter;

    static String text(Object value) { return (String) value; }
    static char initial(String text) { return text.charAt(0); }
    static int[] make(int length) { return new int[length]; }
    static int positive(int value) {
        if (value <= 0) throw new IllegalArgumentException();
        return value;
    }

    static int sum(Source source, int count) {
        int sum = 0;
        for (int i = 0; i < count; i++) {
            counter++;
            sum += source.get(i);
        }
        return sum;
    }

    /** Checks that are the same in every pass must still fail in the first, after its effects. */
    static void invariant(Cell cell, int[] to, int divisor) {
        for (int i = 0; i < to.length; i++) {
            to[i] = ++counter;
            to[i] += cell.writes;
            to[i] /= divisor;
        }
    }

    static void attempt(int which, Cell cell, Cell none, int[] three) {
        switch (which) {
            case 0: none.next(); break;
            case 1: cell.second(); break;
            case 2: cell.next = new Cell(); cell.third(); break;
            case 3: cell.get(3); break;
            case 4: cell.values = null; cell.get(0); break;
            case 5: cell.ratio(0); break;
            case 6: none.ratio(0); break;
            case 7: cell.remainder(0); break;
            case 8: cell.locked(); break;
            case 9: cell.put(-1, 0); break;
            case 10: cell.store(cell); break;
            case 11: new Cell(three, 3); break;
            case 12: new Cell(null, 0); break;
            case 13: text(cell); break;
            case 14: initial(""); break;
            case 15: initial(null); break;
            case 16: make(-1); break;
            case 17: positive(0); break;
            case 18: sum(cell, 5); break;
            case 19: Cell shifted = new Shifted(); shifted.values = three; sum(shifted, 5); break;
            case 20: sum(null, 5); break;
            case 21: invariant(none, three, 0); break;
            case 22: invariant(cell, three, 0); break;
            default: invariant(none, new int[0], 0);
        }
    }

    public static void main(String[] args) {
        for (int which = 0; which < 24; which++) {
            int[] three = {1, 2, 3};
            Cell cell = new Cell(three, 0);
            StringBuilder line = new StringBuilder().append(which);
            try {
                attempt(which, cell, null, three);
            } catch (RuntimeException e) {
                line.append(' ').append(e.getClass().getName());
                for (StackTraceElement frame : e.getStackTrace()) {
                    if (!frame.getClassName().startsWith("Main")) continue;
                    line.append(' ').append(frame.getMethodName()).append(':').append(frame.getLineNumber());
                }
            }
            System.out.println(line + " " + cell.writes + " " + counter + " " + three[0] + " " + three[1]);
        }
    }
}
