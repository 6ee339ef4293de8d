// Types that no variable shows at the access.
#include "case.h"

struct node { int kind; };
struct leaf { struct node base; short width, height; };
struct branch { struct node base; float weight; long count; };
struct label { struct node base; char text[12]; double size; };
struct branch *some_branch;
struct label *some_label;
void (*volatile hook)(void);

//= downcast: struct node+0 kind; ?struct leaf+0 base.kind; struct leaf+6 height; struct branch+4 weight; struct label+16 size
CASE double downcast(struct node *node) {
  if (node->kind == 1) {
    struct leaf *leaf = (struct leaf *)node;
    hook();
    return leaf->height;
  }
  return node->kind == 2 ? ((struct branch *)node)->weight : ((struct label *)node)->size;
}

struct list { long length; int room, flags; };
struct query { long cost; char op; long limit; };
struct expression { union { struct list *list; struct query *query; }; };

//= similar: *{list|query}; struct list+0 length; struct list+12 flags
CASE long similar(struct expression *e) { return e->list->length * e->list->flags; }

typedef char *text;
struct __attribute__((packed)) short_header { unsigned char length, room, kind; char bytes[]; } *some_short;
struct __attribute__((packed)) long_header { unsigned length, room; unsigned char kind; char bytes[]; } *some_long;

//= length: struct long_header+0 length; struct short_header+0 length
CASE long length(text t) {
  return t[-1] ? ((struct long_header *)(t - 9))->length : ((struct short_header *)(t - 3))->length;
}

//= plain:
CASE long plain(char *bytes) { return bytes[-3]; }

struct symbol { unsigned name; short kind, section; long value, size; };
struct section { unsigned char *data; };

//= section_of: struct section+0 data; struct symbol+6 section
CASE int section_of(struct section *table, long index) {
  struct symbol *symbol = &((struct symbol *)table->data)[index];
  return symbol->section;
}

struct large { long first, second, third; };

//= by_value: struct large+16 third; struct large+8 second
CASE long by_value(struct large one, double weight, struct large other) { return one.third * other.second; }

struct status { unsigned ready : 1, mode : 3, retries : 6, span : 13; int delta : 9; };

//= retry: struct status+0 retries
CASE void retry(struct status *s) { s->retries++; }
//~ delta: * delta
CASE int delta(struct status *s) { return s->delta; }

struct stack { long keys[8], values[8]; };

//= top: struct stack+64 values[]
CASE long top(struct stack *s, long count) { return s->values[count - 1]; }
//= from_end: struct stack+0 keys[]
CASE long from_end(struct stack *s, long back) { return s->keys[7 - back]; }

struct table { long size; int cells[6]; };

//= remainder_of: struct table+8 cells[]
CASE int remainder_of(struct table *t, unsigned long a, unsigned long b, unsigned long c) {
  return t->cells[(a * 115 + b * 3 + c * 9) % 6];
}

struct event {
  enum { EVENT_KEY, EVENT_KEY_UP, EVENT_RESIZE, EVENT_OTHER } kind;
  union { struct { long code; } key; struct { long width; } resize; } as;
};

//= handle: struct event+0 kind; struct event+8 as.key.code; struct event+8 as.resize.width
CASE void handle(struct event *e) {
  if (e->kind == EVENT_KEY_UP) e->as.key.code ^= 5;
  else if (e->kind == EVENT_RESIZE) e->as.resize.width += 3;
}
//= handle_other: struct event+0 kind; struct event+8 as.{key.code|resize.width}
CASE long handle_other(struct event *e) { return e->kind == EVENT_OTHER ? e->as.key.code : 0; }

struct codec { int (*scanners[3])(void); long unit; };
struct table_codec { struct codec base; unsigned char classes[256]; int (*is_name)(int); };
struct user_codec { struct table_codec table; void *user; };
struct user_codec a_codec;

//= class_of: struct table_codec+32 classes[]
CASE int class_of(const struct codec *codec, unsigned char byte) { return ((const struct table_codec *)codec)->classes[byte]; }
//= is_name: struct table_codec+288 is_name
CASE int is_name(const struct codec *codec, int byte) { return ((const struct table_codec *)codec)->is_name(byte) + 1; }

int main(void) { return 0; }
