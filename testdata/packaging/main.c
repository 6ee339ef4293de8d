/* Exists so that the functions can be linked. The tests sample them without running them. */
#include "shapes.h"

KEPT void moan(void) { __asm__ volatile(""); }

void *volatile functions[] = {misses, high, advance, reach, total, step, one, nth, tick, twice};
extern struct knob knobs[16];
extern __thread struct meter meter;

int main(void) {
    __asm__ volatile("" : : "r"(knobs), "r"(&meter), "r"(functions) : "memory");
    return 0;
}
