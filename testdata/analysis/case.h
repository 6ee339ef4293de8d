// Keeps each case a function of its own, with its parameters as declared.
#ifdef __clang__
#define CASE __attribute__((noinline, used))
#else
#define CASE __attribute__((noipa, used, retain))
#endif
