// Replaces the objects of a steady heap as fast as it can, so many million times, and says when it is under way.
#include <stdio.h>
#include <stdlib.h>

struct entry { long key, value, stamp, owner, size; };
enum { SLOTS = 1 << 16 };
static struct entry *slots[SLOTS];

int main(int count, char **words) {
  long sum = 0, rounds = count > 1 ? atol(words[1]) * 1000000 : 0;
  for (long i = 0; i < rounds; i++) {
    struct entry **slot = &slots[i * 40503 % SLOTS];
    if (*slot) sum += (*slot)->value;
    free(*slot);
    struct entry *entry = *slot = malloc(sizeof *entry);
    entry->key = entry->value = i;
    if (i == SLOTS) puts("under way"), fflush(stdout);
  }
  printf("%ld\n", sum);
}
