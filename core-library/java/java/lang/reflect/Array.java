package java.lang.reflect;

public final class Array {
    private Array() { }

    public static native Object newInstance(Class<?> component, int length);

    public static Object newInstance(Class<?> component, int... lengths) {
        for (int length : lengths) {
            if (length < 0) throw new NegativeArraySizeException(Integer.toString(length));
        }
        return newLevel(component, lengths, 0);
    }

    private static Object newLevel(Class<?> component, int[] lengths, int level) {
        Class<?> element = component;
        for (int i = level + 1; i < lengths.length; i++) element = newInstance(element, 0).getClass();
        Object array = newInstance(element, lengths[level]);
        for (int i = 0; element != component && i < lengths[level]; i++) {
            ((Object[]) array)[i] = newLevel(component, lengths, level + 1);
        }
        return array;
    }
}
