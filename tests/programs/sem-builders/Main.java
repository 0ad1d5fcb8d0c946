/** String builders, mixing the methods that have stand-ins with those that have none. */
public class Main {
    static final int[] NUMBERS = {
        0, 1, -1, 9, 10, -10, 99, 100, 65535, 65536, 999999999, 1000000000, -1000000000,
        Integer.MAX_VALUE, Integer.MIN_VALUE, Integer.MIN_VALUE + 1,
    };

    static void numbers() {
        StringBuilder all = new StringBuilder(0);
        StringBuffer locked = new StringBuffer("locked:");
        for (int number : NUMBERS) {
            all.append(number).append(' ');
            locked.append(number).append(',');
            System.out.println("n=" + number + ";");
        }
        System.out.println(all.toString());
        System.out.println(locked.toString());
    }

    /** A string that shares the builder's array must not see later changes. */
    static void sharing() {
        int hash = 0;
        for (int capacity = 0; capacity < 600; capacity += 23) {
            StringBuilder builder = new StringBuilder(capacity);
            for (int round = 0; round < 12; round++) {
                builder.append("abcdefghijklmnopqrstuvwxyz".substring(round, 2 * round + 1)).append(round * 37);
                String before = builder.toString();
                builder.setLength(builder.length() - 1);
                builder.append('#').append('!');
                hash = hash * 31 + before.hashCode() + builder.toString().hashCode();
            }
        }
        System.out.println(hash);
    }

    static void overloads() {
        char[] chars = {'w', 'x', 'y', 'z'};
        StringBuffer buffer = new StringBuffer();
        buffer.append((String) null).append((Object) null).append((Object) "o").append(Integer.valueOf(7));
        buffer.append(chars).append(chars, 1, 2).append(chars, 4, 0).append((CharSequence) "s").append("");
        synchronized (buffer) {
            buffer.append("held").append('.');
            System.out.println(Thread.holdsLock(buffer));
        }
        for (int[] range : new int[][] {{-1, 1}, {3, 2}, {1, -1}, {1, Integer.MAX_VALUE}}) {
            try {
                buffer.append(chars, range[0], range[1]);
            } catch (IndexOutOfBoundsException e) {
                buffer.append('e');
            }
        }
        System.out.println(buffer.toString() + " " + Thread.holdsLock(buffer));
        System.out.println(new StringBuilder().toString().length());
        try {
            new StringBuilder(-1);
        } catch (NegativeArraySizeException e) {
            System.out.println("negative");
        }
        try {
            new StringBuilder((String) null);
        } catch (NullPointerException e) {
            System.out.println("null");
        }
    }

    public static void main(String[] args) {
        numbers();
        sharing();
        overloads();
    }
}
