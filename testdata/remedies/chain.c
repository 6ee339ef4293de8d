// Each address comes from the read before it: in a walk, and in a binary search. No prefetch can help.
#include "common.h"

enum { COUNT = 1 << 23 };

APART static long walk(const long *values, long steps) {
    long at = 0;
    for (long step = 0; step < steps; step++) at = mix(values[at] + step) % COUNT;
    return at;
}

APART static long search(const long *values, long wanted) {
    long low = 0, high = COUNT;
    while (low < high) {
        long middle = (low + high) / 2;
        if (values[middle] == wanted) return middle;
        if (values[middle] < wanted) { low = middle + 1; __asm__ volatile(""); } else high = middle;
    }
    return low;
}

int main(void) {
    long *values = malloc(COUNT * sizeof *values), at = 0;
    for (long i = 0; i < COUNT; i++) values[i] = 3 * i;
    for (long round = 0; round < 300000; round++) at = search(values, mix(at + round) % (3 * COUNT));
    printf("%ld\n", at + walk(values, 1500000));
}
