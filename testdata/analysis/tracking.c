// Values through registers, stack slots and calls.
#include <stdlib.h>
#include "case.h"

CASE void sink(void *p) { __asm__ volatile("" : : "r"(p) : "memory", "rax", "rcx", "rdx", "rsi", "r8", "r9", "r10", "r11"); }

struct hook { struct hook *n; };
struct item { long cost, weight; struct hook h; };
CASE long total(struct hook *p) {
  long t = 0;
  for (; p; p = p->n) { struct item *it = (struct item *)((char *)p - 16); t += it->weight; }
  return t;
}
//= total: struct item+8 weight; struct item+16 h.n
CASE long before(struct hook *p) { return ((long *)p)[-1]; }
//= before:

struct refc { int n; };
struct doc { struct refc rc; char body[60]; };
static inline void hold(struct refc *r) { r->n++; }
CASE void open_doc(struct doc *d) { hold(&d->rc); }
//= open_doc: struct doc+0 rc.n

struct leaf { long x, y; };
struct root { long pad; struct leaf *l; };
CASE long range_end(struct root *r) { struct leaf *l = r->l; __asm__("" : "+D"(l)); return l->y; }
//= range_end: struct root+8 l; struct leaf+8 y
CASE long spilled(struct root *r) {
  __asm__ volatile("" : : : "rax", "rbx", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15", "memory");
  return r->l->y;
}
//= spilled: struct root+8 l; struct leaf+8 y
CASE long *no_access(struct leaf *l) { return &l->y; }
//= no_access:

struct cat { long a, b; };
struct dog { long c, d; };
CASE long stale(struct cat *c, void *(*swap)(void *)) { void *slot = c; slot = swap(slot); return ((struct dog *)slot)->d; }
//= stale:

static struct cat one;
CASE struct cat *get(void) { return &one; }
CASE long indirect(struct dog *(*cb)(struct cat *)) { return cb(get())->d; }
//= indirect: struct dog+8 d

struct view { long n; struct leaf *p; };
CASE long pieces(struct view v) { return v.p->y + v.n; }
//= pieces: struct leaf+8 y

struct dog *live;
CASE long entry_value(struct cat *c) { long x = c->a; struct dog *t = live; __asm__ volatile("" : "+D"(t), "+r"(x)); return x + t->d; }
//= entry_value: struct cat+0 a; struct dog+8 d

struct port { long id; struct { long in, out; } io; };
CASE void inside(struct port *p) { long *q = &p->io.in; __asm__("" : "+r"(q)); sink(q); q[1]++; }
//= inside: struct port+16 io.out

struct ctl { long ok, errs; };
__attribute__((cold)) CASE void moan(void) { sink(0); }
CASE long step(struct ctl *c, int bad) { if (bad) { moan(); return ++c->errs; } return c->ok * 3; }
//= step: struct ctl+0 ok; struct ctl+8 errs

struct ops { long id; void (*run)(void); void (*stop)(void); };
CASE void dispatch(struct ops *o) { o->run(); o->stop(); }
//= dispatch: struct ops+8 run; struct ops+16 stop

struct six { long a, b, c, d, e, f; };
CASE long table(struct root *r, struct six *s, int n) {
  switch (n) {
  case 0: return s->a + 1;
  case 1: return s->b * 3;
  case 2: sink(s); return 0;
  case 3: return s->d ^ 5;
  case 4: return r->l->x;
  case 5: return s->f - 7;
  }
  return 0;
}
//= table: struct six+0 a; struct six+8 b; struct six+24 d; struct six+40 f; struct root+8 l; struct leaf+0 x

CASE struct leaf *returned(void) { void *p = malloc(16); ((long *)p)[1] = 7; return p; }
//= returned: struct leaf+8 y
CASE void stored(struct root *r) { void *p = malloc(16); ((long *)p)[1] = 7; r->l = p; }
//= stored: struct root+8 l; struct leaf+8 y
CASE void takes_dog(struct dog *d) { sink(d); }
CASE void passed(void *p) { ((long *)p)[1] = 7; takes_dog(p); }
//= passed: struct dog+8 d

struct slot { long key; int hits, pad; long value; };
struct table { long n; struct slot slots[64]; struct slot *more; };
CASE long strided(struct table *t) { long sum = 0; for (long i = 0; i < t->n; i++) { sum += t->slots[i].value; sink(0); } return sum; }
//= strided: struct table+0 n; struct table+24 slots[].value
CASE int scaled(struct table *t, int i) { return t->more[i].hits; }
//= scaled: struct table+1544 more; struct slot+8 hits
CASE long previous(struct slot *s) { return s[-1].value; }
//= previous: struct slot+16 value
CASE long either(struct root *a, struct root *b, long n) { return (n ? a : b)->l->y; }
//= either: struct root+8 l; struct leaf+8 y

CASE long on_stack(long n) { struct six s; s.c = n; sink(&s); return s.e; }
//= on_stack: struct six+16 c; struct six+32 e
CASE void shared_slot(long n) {
  if (n > 3) { struct cat c; c.b = n; sink(&c); sink(0); } else { struct port p; p.io.out = 5; sink(&p); sink(&p); }
}
//= shared_slot: struct cat+8 b; struct port+16 io.out

struct two { struct leaf *first; struct dog *second; };
CASE long vector_lanes(struct two *t) {
  long y, d;
  __asm__("movups (%2),%%xmm0; movq %%xmm0,%0; movhlps %%xmm0,%%xmm1; movq %%xmm1,%1; mov 8(%0),%0; mov 8(%1),%1"
          : "=&r"(y), "=&r"(d) : "r"(t) : "xmm0", "xmm1", "memory");
  return y + d;
}
//= vector_lanes: struct two+0 first (also second); struct leaf+8 y; struct dog+8 d
CASE long overwritten(struct leaf *l, long n) {
  __asm__("xor %1,%0; mov 8(%0),%0" : "+r"(n) : "r"(l));
  return n;
}
//= overwritten:

int main(void) { return 0; }
