package java.util;

public class Arrays {
    private Arrays() { }

    public static void fill(boolean[] array, boolean value) { fill(array, 0, array.length, value); }
    public static void fill(byte[] array, byte value) { fill(array, 0, array.length, value); }
    public static void fill(char[] array, char value) { fill(array, 0, array.length, value); }
    public static void fill(short[] array, short value) { fill(array, 0, array.length, value); }
    public static void fill(int[] array, int value) { fill(array, 0, array.length, value); }
    public static void fill(long[] array, long value) { fill(array, 0, array.length, value); }
    public static void fill(float[] array, float value) { fill(array, 0, array.length, value); }
    public static void fill(double[] array, double value) { fill(array, 0, array.length, value); }
    public static void fill(Object[] array, Object value) { fill(array, 0, array.length, value); }

    public static void fill(boolean[] array, int start, int end, boolean value) {
        for (check(array.length, start, end); start < end; start++) array[start] = value;
    }

    public static void fill(byte[] array, int start, int end, byte value) {
        for (check(array.length, start, end); start < end; start++) array[start] = value;
    }

    public static void fill(char[] array, int start, int end, char value) {
        for (check(array.length, start, end); start < end; start++) array[start] = value;
    }

    public static void fill(short[] array, int start, int end, short value) {
        for (check(array.length, start, end); start < end; start++) array[start] = value;
    }

    public static void fill(int[] array, int start, int end, int value) {
        for (check(array.length, start, end); start < end; start++) array[start] = value;
    }

    public static void fill(long[] array, int start, int end, long value) {
        for (check(array.length, start, end); start < end; start++) array[start] = value;
    }

    public static void fill(float[] array, int start, int end, float value) {
        for (check(array.length, start, end); start < end; start++) array[start] = value;
    }

    public static void fill(double[] array, int start, int end, double value) {
        for (check(array.length, start, end); start < end; start++) array[start] = value;
    }

    public static void fill(Object[] array, int start, int end, Object value) {
        for (check(array.length, start, end); start < end; start++) array[start] = value;
    }

    private static void check(int length, int start, int end) {
        if (start > end) throw new IllegalArgumentException();
        if (start < 0 || end > length) throw new ArrayIndexOutOfBoundsException();
    }
}
