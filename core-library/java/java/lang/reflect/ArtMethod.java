package java.lang.reflect;

/** A method, in the runtime's layout. */
public final class ArtMethod {
    private Class<?> declaringClass;
    private Object[] dexCacheInitializedStaticStorage;
    private ArtMethod[] dexCacheResolvedMethods;
    private Class<?>[] dexCacheResolvedTypes;
    private String[] dexCacheStrings;
    private int accessFlags, codeItemOffset, coreSpillMask, entryPointFromCompiledCode;
    private int entryPointFromInterpreter, fpSpillMask, frameSizeInBytes, gcMap, mappingTable;
    private int methodDexIndex, methodIndex, nativeMethod, vmapTable;

    private ArtMethod() { }
}
