package java.lang;

import java.lang.reflect.ArtField;
import java.lang.reflect.ArtMethod;

/** What has been resolved of one dex file, in the runtime's layout. */
final class DexCache {
    Object dex;
    Object[] initializedStaticStorage;
    String location;
    ArtField[] resolvedFields;
    ArtMethod[] resolvedMethods;
    Class<?>[] resolvedTypes;
    String[] strings;
    int dexFile;
}
