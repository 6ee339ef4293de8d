// Frees its blocks out of order, so that malloc goes through a scattered list of its own.
#include "common.h"

enum { COUNT = 1 << 20 };
static void *volatile blocks[COUNT];

int main(void) {
    for (int round = 0; round < 4; round++) {
        for (long i = 0; i < COUNT; i++) blocks[i] = malloc(56);
        for (long i = 0; i < COUNT; i++) free(blocks[i * 40503 % COUNT]);
    }
}
