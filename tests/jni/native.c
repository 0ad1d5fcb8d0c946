/* The native half of Main.java. It declares the little of JNI that it uses, so it needs no NDK. */
#include <stdint.h>

typedef void *ref;
typedef void *const *const *Env;

/* Positions in the table of JNI functions, as the JNI specification numbers them. */
enum {
  FIND_CLASS = 6,
  THROW_NEW = 14,
  IS_SAME_OBJECT = 24,
  GET_STATIC_METHOD_ID = 113,
  CALL_STATIC_INT_METHOD = 129,
  NEW_STRING_UTF = 167,
};
#define JNI(index, result, ...) ((result(*)(Env, __VA_ARGS__))(*env)[index])
#define NATIVE(result, name, ...) result Java_Main_##name(Env env, ref self, ##__VA_ARGS__)

static ref find_class(Env env, const char *name) {
  return JNI(FIND_CLASS, ref, const char *)(env, name);
}

/* Calls a method of Main that is declared `static int name(Object)`. */
static int32_t call_back(Env env, const char *name, ref argument) {
  ref owner = find_class(env, "Main");
  void *method = JNI(GET_STATIC_METHOD_ID, void *, ref, const char *, const char *)(
      env, owner, name, "(Ljava/lang/Object;)I");
  return JNI(CALL_STATIC_INT_METHOD, int32_t, ref, void *, ...)(env, owner, method, argument);
}

static void throw_new(Env env, const char *message) {
  ref type = find_class(env, "java/lang/IllegalStateException");
  JNI(THROW_NEW, int32_t, ref, const char *)(env, type, message);
}

/* ---- Arguments. Every bit of each, and its position, goes into the result. ---- */

static uint64_t of_double(double value) {
  return (union { double value; uint64_t bits; }){value}.bits;
}

static uint64_t of_float(float value) {
  return (union { float value; uint32_t bits; }){value}.bits;
}

static int64_t mix(const uint64_t *values, unsigned count) {
  uint64_t hash = 17;
  for (unsigned i = 0; i < count; i++) hash = (hash << 7 | hash >> 57) + hash + values[i];
  return hash;
}
#define MIX(...) mix((uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}) / 8)

#define INTS_0
#define INTS_1 int32_t a,
#define INTS_2 INTS_1 int32_t b,
#define INTS_3 INTS_2 int32_t c,
#define INTS_4 INTS_3 int32_t d,
#define VALUES_0
#define VALUES_1 a,
#define VALUES_2 a, b,
#define VALUES_3 a, b, c,
#define VALUES_4 a, b, c, d,

/* A long, a double and a float come first, each after `n` ints. */
#define AFTER_INTS(kind, n)                                                    \
  NATIVE(int64_t, kind##Long##n, INTS_##n int64_t x, float y, double z) {      \
    return MIX(VALUES_##n x, of_float(y), of_double(z));                       \
  }                                                                            \
  NATIVE(int64_t, kind##Double##n, INTS_##n double x, int64_t y, int32_t z) {  \
    return MIX(VALUES_##n of_double(x), y, z);                                 \
  }                                                                            \
  NATIVE(int64_t, kind##Float##n, INTS_##n float x, double y, float z) {       \
    return MIX(VALUES_##n of_float(x), of_double(y), of_float(z));             \
  }
AFTER_INTS(static, 0) AFTER_INTS(static, 1) AFTER_INTS(static, 2) AFTER_INTS(static, 3)
AFTER_INTS(static, 4)
AFTER_INTS(instance, 0) AFTER_INTS(instance, 1) AFTER_INTS(instance, 2) AFTER_INTS(instance, 3)

NATIVE(int64_t, narrow, uint8_t z, int8_t b, uint16_t c, int16_t s, int8_t b2, uint16_t c2) {
  return MIX(z, b, c, s, b2, c2);
}

NATIVE(int64_t, mixed, ref a, int64_t b, ref c, double d, int8_t e, ref f, float g, int64_t h,
       int16_t i, double j, ref k, int64_t l) {
  return MIX(call_back(env, "describe", a), b, call_back(env, "describe", c), of_double(d), e,
             call_back(env, "describe", f), of_float(g), h, i, of_double(j),
             call_back(env, "describe", k), l);
}

/* ---- Results. On x86 the narrow ones leave the rest of eax as it was. ---- */

NATIVE(void, nothing) {}
NATIVE(uint8_t, toBoolean, int32_t x) { return x; }
NATIVE(int8_t, toByte, int32_t x) { return x; }
NATIVE(uint16_t, toChar, int32_t x) { return x; }
NATIVE(int16_t, toShort, int32_t x) { return x; }
NATIVE(float, half, float x) { return x / 2; }
NATIVE(double, sum, float x, double y) { return x + y; }
NATIVE(double, lockedSum, double x, double y) { return x + y; }
NATIVE(int64_t, lockedNegate, int64_t x) { return -x; }
NATIVE(ref, text) { return JNI(NEW_STRING_UTF, ref, const char *)(env, "made in C"); }

/* ---- References. ---- */

NATIVE(ref, ownClass) { return self; }
NATIVE(ref, receiver) { return self; }
NATIVE(ref, lockedEcho, ref x) { return x; }

/* A null reference must arrive as a null handle. */
NATIVE(int32_t, nulls, ref a, ref b, ref c, ref d, ref e) {
  return !a | !b << 1 | !c << 2 | !d << 3 | !e << 4;
}

NATIVE(uint8_t, same, ref a, ref b) { return JNI(IS_SAME_OBJECT, uint8_t, ref, ref)(env, a, b); }

NATIVE(ref, pickAfterCollection, int32_t which, ref a, ref b, ref c, ref d, ref e) {
  call_back(env, "collect", 0);
  return (ref[]){self, a, b, c, d, e}[which];
}

/* ---- Locks and exceptions. ---- */

NATIVE(int32_t, unlocked) { return call_back(env, "held", self); }
NATIVE(int32_t, lockedInstance) { return call_back(env, "held", self); }
NATIVE(int32_t, lockedStatic) { return call_back(env, "held", self); }
NATIVE(int32_t, relay, ref x) { return call_back(env, "bounce", x); }
NATIVE(void, increment) { call_back(env, "addOne", self); }

NATIVE(int64_t, throwing, int64_t x) {
  throw_new(env, "from a static method");
  return x;
}

NATIVE(ref, lockedThrowing) {
  throw_new(env, "from a synchronized method");
  return 0;
}
