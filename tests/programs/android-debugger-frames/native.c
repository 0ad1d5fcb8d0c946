#include "../android-debugger-attach/native.c"
