// Allocates in the ways that C programs do. Each `//=` line gives a site's type, objects and bytes at the peak.
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define KEPT __attribute__((noinline))
enum { COUNT = 1000 };

struct node { char mark; struct node *next; char colour; long key; char spare[20]; };
struct point { double x, y, z; };
struct text { int length; char bytes[]; };
struct shape { int kind; struct shape *next; };
struct circle { struct shape base; double x, y, radius, weight; };
struct line { _Alignas(64) long count; };
struct secret { long value, more; };
struct holder { void *opaque; struct point *points; };

static KEPT void *xmalloc(size_t size) {
  void *block = malloc(size);
  if (!block) abort();
  return block;
}

static inline void *zeroed(size_t size) { return memset(xmalloc(size), 0, size); }

// Keeps the size before the pointer that it returns.
static KEPT void *counted(size_t size) {
  size_t *block = xmalloc(size + 16);
  *block = size;
  return block + 2;
}

static KEPT struct shape *new_shape(int kind, size_t size, struct shape *next) {
  struct shape *shape = xmalloc(size);
  *shape = (struct shape){kind, next};
  return shape;
}

KEPT struct node *new_node(struct node *next, long key) {
  struct node *node = zeroed(sizeof *node); //= struct node, 1000, 56000
  node->next = next;
  node->key = key;
  return node;
}

KEPT struct shape *new_circle(struct shape *next, double radius) {
  struct circle *circle = (struct circle *)new_shape(1, sizeof *circle, next); //= struct circle, 1000, 48000
  circle->radius = radius;
  return &circle->base;
}

KEPT struct text *new_text(int length) {
  struct text *text = xmalloc(sizeof *text + length); //= struct text, 1000, 14500
  text->length = length;
  return text;
}

KEPT void grow(struct holder *holder, int count) {
  holder->points = realloc(holder->points, count * sizeof *holder->points); //= struct point, 1000, 24000
  holder->points[count - 1].x = count;
}

KEPT struct secret *new_secret(long value) {
  struct secret *secret = counted(sizeof *secret); //= struct secret, 1000, 32000
  secret->value = value;
  return secret;
}

KEPT struct line *new_line(void) {
  struct line *line;
  if (posix_memalign((void **)&line, 64, sizeof *line)) abort(); //= struct line, 1000, 64000
  line->count = 1;
  return line;
}

KEPT void hide(struct holder *holder, size_t size) {
  holder->opaque = xmalloc(size); //= no type, 1, 77777
}

KEPT void pass_through(int count) {
  struct point *volatile gone = calloc(count, sizeof *gone); //= struct point, 0, 0
  free(gone);
}

struct chunk { struct chunk *next; size_t used; };
struct entry { long key; char *name; };

// These sizes are multiples of their headers' by chance.
KEPT struct chunk *new_chunk(struct chunk *next) {
  struct chunk *chunk = malloc(256); //= struct chunk, 1000, 256000
  chunk->next = next;
  return chunk;
}

KEPT struct entry *new_entry(const char *name) {
  struct entry *entry = malloc(sizeof *entry + strlen(name) + 1); //= struct entry, 1000, 32000
  entry->name = strcpy((char *)(entry + 1), name);
  return entry;
}

void *volatile kept;

int main(int count, char **words) {
  struct holder holder = {0};
  struct node *nodes = NULL;
  struct shape *shapes = NULL;
  pass_through(COUNT * count);
  for (int i = 0; i < COUNT; i++) {
    kept = nodes = new_node(nodes, i);
    kept = shapes = new_circle(shapes, i);
    kept = new_text(1 + i % 20);
    kept = new_secret(i);
    kept = new_line();
    kept = new_chunk(kept);
    kept = new_entry("fifteen letters");
    kept = strdup(words[0] + strlen(words[0]) - 4); //= char, 5000, 5000
    grow(&holder, i + 1);
  }
  hide(&holder, 77776 + count);
  long *numbers = calloc(COUNT * count, sizeof *numbers); //= long*, 1000, 8000
  for (int i = 0; i < COUNT; i++) numbers[i] = nodes->key * i;
  kept = numbers;
  return 0;
}
