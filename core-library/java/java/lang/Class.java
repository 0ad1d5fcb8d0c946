package java.lang;

import java.lang.reflect.ArtField;
import java.lang.reflect.ArtMethod;

/** Fields are laid out by kind and name, so these names give the runtime's offsets. */
public final class Class<T> implements java.io.Serializable {
    private ClassLoader classLoader;
    private Class<?> componentType;
    private DexCache dexCache;
    private ArtMethod[] directMethods;
    private ArtField[] iFields;
    private Object[] ifTable;
    private String name;
    private ArtField[] sFields;
    private Class<? super T> superClass;
    private Class<?> verifyErrorClass;
    private ArtMethod[] virtualMethods;
    private ArtMethod[] vtable;
    private int accessFlags, classSize, clinitThreadId, dexClassDefIndex, dexTypeIndex;
    private int numReferenceInstanceFields, numReferenceStaticFields, objectSize, primitiveType;
    private int referenceInstanceOffsets, referenceStaticOffsets, status;

    private Class() { }

    public boolean desiredAssertionStatus() { return false; }
    public ClassLoader getClassLoader() { return classLoader; }
    public Class<?> getComponentType() { return componentType; }
    public native String getName();
    public Class<? super T> getSuperclass() { return isInterface() ? null : superClass; }
    public boolean isArray() { return componentType != null; }
    public native boolean isAssignableFrom(Class<?> other);
    public boolean isFinalizable() { return accessFlags < 0; }
    public boolean isInstance(Object object) { return object != null && isAssignableFrom(object.getClass()); }
    public boolean isInterface() { return (accessFlags & 0x200) != 0; }
    public boolean isPrimitive() { return primitiveType != 0; }

    public String getSimpleName() {
        if (isArray()) return componentType.getSimpleName() + "[]";
        String full = getName();
        return full.substring(Math.max(full.lastIndexOf('.'), full.lastIndexOf('$')) + 1);
    }

    public String toString() {
        return (isPrimitive() ? "" : isInterface() ? "interface " : "class ") + getName();
    }
}
