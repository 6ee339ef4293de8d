// From an offset to a member. See tests/analysis/expectation.rs for the `//=` lines.
#include "case.h"

struct job { long id; struct job *next; unsigned prio:3, ready:1, :0, tag:12; };
CASE int ready(struct job *j) { return j->ready; }
//= ready: struct job+16 ready
CASE int tag(struct job *j) { return j->tag; }
//= tag: struct job+20 tag
CASE void set_ready(struct job *j) { j->ready = 1; }
//= set_ready: struct job+16 ready

struct __attribute__((packed)) wire { unsigned char kind; unsigned len:30, crc:10; unsigned char end; };
CASE int wire_end(struct wire *w) { return w->end; }
//= wire_end: struct wire+6 end

typedef struct { long hits, miss; } tally;
typedef struct { long lo, hi; } span;
typedef const span *span_ref;
typedef span_ref handle;
CASE long by_typedef(tally *t) { return t->miss; }
//= by_typedef: tally+8 miss
CASE long by_handle(handle h) { return h->hi; }
//= by_handle: span+8 hi

struct pair { int k, v; };
struct bag { int n, cap; struct pair e[]; };
struct old_bag { int n, cap; struct pair e[0]; };
struct sack { long id; struct old_bag bag; };
union either { long id; struct old_bag bag; };
CASE int fifth(struct bag *b) { return b->e[5].v; }
//= fifth: struct bag+52 e[].v
CASE int any(struct bag *b, long i) { return b->e[i].k; }
//= any: struct bag+8 e[].k
CASE int in_sack(struct sack *s, long i) { return s->bag.e[i].v; }
//= in_sack: struct sack+20 bag.e[].v
CASE int in_union(union either *u) { return u->bag.e[3].k; }
//= in_union: union either+32 bag.e[].k

struct board {
  long gen;
  struct { int on, off; } lamp[4];
  union { long raw; struct { int lo, hi; }; };
  union { long count; double mean; struct job *job; } value;
  union { int a; unsigned b; } twins;
  short grid[4][8];
};
CASE int lamp(struct board *b) { return b->lamp[2].off; }
//= lamp: struct board+28 lamp[2].off
CASE int high(struct board *b) { return b->hi; }
//= high: struct board+44 hi
CASE double mean(struct board *b) { return b->value.mean * 3; }
//= mean: struct board+48 value.mean
CASE long job_id(struct board *b) { return b->value.job->id; }
//= job_id: struct board+48 value.job; struct job+0 id
CASE int twin(struct board *b) { return b->twins.a; }
//= twin: struct board+56 twins.{a|b}
CASE int cell(struct board *b, long row, long column) { return b->grid[row][column]; }
//= cell: struct board+60 grid[][]

struct packet { long id; union { struct { int hash, mark; }; struct { int hash, mark; } headers; }; };
CASE int grouped(struct packet *p) { return p->mark; }
//= grouped: struct packet+12 mark

struct counter { long a; _Atomic long n; };
CASE void count(struct counter *c) { c->n++; }
//= count: struct counter+8 n

struct gap { char c; long l; };
CASE int in_hole(struct gap *g) { return ((int *)g)[1]; }
//= in_hole: struct gap+4 (hole)

struct point { long id, x, y; };
CASE void clear(struct point *p) { __builtin_memset(&p->x, 0, 16); }
//= clear: struct point+8 x (also y)

int main(void) { return 0; }
