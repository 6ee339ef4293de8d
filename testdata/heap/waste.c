// A list whose nodes have holes and lie among other allocations, and a type whose holes cost nothing.
#include <stdio.h>
#include <stdlib.h>

#define KEPT __attribute__((noinline))
enum { COUNT = 150000 };

struct item {
  char is_open;
  struct item *next;
  char is_paid;
  long price;
  char colour;
  long created;
};

struct label {
  char is_shown;
  long number;
  char is_bold;
};

KEPT struct item *new_item(long price) {
  struct item *item = calloc(1, sizeof *item);
  item->price = item->created = price;
  return item;
}

KEPT struct label *new_label(long number) {
  struct label *label = malloc(sizeof *label);
  label->number = number;
  return label;
}

KEPT long total(const struct item *item) {
  long sum = 0;
  for (; item; item = item->next) sum += item->price;
  return sum;
}

static struct item *items[COUNT];
struct label *volatile last_label;

int main(void) {
  for (long i = 0; i < COUNT; i++) {
    items[i] = new_item(i);
    last_label = new_label(i);
  }
  for (long i = 0, at = 0; i + 1 < COUNT; i++, at = (at + 7919) % COUNT) items[at]->next = items[(at + 7919) % COUNT];
  long sum = 0;
  for (int round = 0; round < 60; round++) {
    items[0]->price++;
    sum += total(items[0]);
  }
  printf("%ld\n", sum);
}
