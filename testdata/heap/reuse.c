// Two sites take turns at the same addresses, many times in each millisecond. The second gets three times the work.
#include <stdio.h>
#include <stdlib.h>

#define KEPT __attribute__((noinline))
struct counter { long values[64]; };

KEPT struct counter *light(void) { struct counter *it = malloc(sizeof *it); it->values[0] = 1; return it; }
KEPT struct counter *heavy(void) { struct counter *it = malloc(sizeof *it); it->values[0] = 2; return it; }

KEPT void work(volatile struct counter *it, int rounds) {
  for (int i = 0; i < rounds; i++) it->values[1] += i;
}

int main(void) {
  void *first = NULL;
  for (int round = 0; round < 4000; round++) {
    struct counter *it = round % 2 ? heavy() : light();
    if (first && it != first) return 1;
    work(first = it, round % 2 ? 300000 : 100000);
    free(it);
  }
}
