package java.lang;

public class ClassLoader {
    protected ClassLoader() { }
}
