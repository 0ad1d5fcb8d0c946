/** Android's messages, which the runtime derives from the failing instruction and its operands. */
public class Main {
    interface Named { String name(); }

    static class Box implements Named {
        Box inner;
        long wide;
        int[] values = new int[2];

        public String name() { return "box"; }
        Box inner() { return inner; }
        long innerWide() { return inner.wide; }
        void setInnerWide(long value) { inner.wide = value; }
        final int at(int index) { return values[index]; }
        private int secret() { return 1; }
    }

    static int length(int[] values) { return values.length; }
    static Named named(Object value) { return (Named) value; }

    static int sum(int[] values, int from, int to) {
        int sum = 0;
        for (int i = from; i <= to; i++) sum += values[i];
        return sum;
    }

    static void attempt(int which, Box box, Box none, String text, int zero) {
        switch (which) {
            case 0: none.inner(); break;
            case 1: box.inner().inner(); break;
            case 2: box.innerWide(); break;
            case 3: box.setInnerWide(1); break;
            case 4: none.at(0); break;
            case 5: none.secret(); break;
            case 6: named(none).name(); break;
            case 7: length(null); break;
            case 8: box.values = null; box.at(0); break;
            case 9: box.values = null; box.values[0] = 1; break;
            case 10: synchronized (none) { zero++; } break;
            case 11: throw null;
            case 12: box.at(2); break;
            case 13: box.at(Integer.MIN_VALUE); break;
            case 14: sum(box.values, 0, 2); break;
            case 15: sum(box.values, -1, 1); break;
            case 16: named(text); break;
            case 17: ((Object[]) new String[1])[0] = box; break;
            case 18: box.values = new int[zero - 3]; break;
            case 19: box.wide = 1L / zero; break;
            case 20: box.wide = 1 % zero; break;
            case 21: text.substring(1).charAt(2); break;
            case 22: ((String) null).length(); break;
            case 23: text.compareTo(null); break;
            case 24: System.arraycopy(box.values, 1, box.values, 0, 2); break;
            case 25: System.arraycopy(box.values, 0, null, 0, 0); break;
            default: System.arraycopy(box.values, 0, new long[2], 0, 1);
        }
    }

    public static void main(String[] args) {
        for (int which = 0; which < 27; which++) {
            try {
                attempt(which, new Box(), null, "abc", args.length);
                System.out.println(which + " completed");
            } catch (RuntimeException e) {
                System.out.println(which + " " + e);
            }
        }
    }
}
