#include "shapes.h"

struct knob knobs[16];
__thread struct meter meter;

KEPT long reach(struct stem *s) { return s->t->b; }

KEPT long total(struct hook *p) {
    long sum = 0;
    for (; p; p = p->n) {
        struct item *it = (struct item *)((char *)p - 16);
        sum += it->weight;
    }
    return sum;
}

KEPT long step(struct ctl *c, int bad) {
    if (bad) {
        moan();
        long errs = ++c->errs;
        APART;
        return errs;
    }
    return ++c->ok;
}

KEPT long one(void) { return knobs[3].b; }
KEPT long nth(long i) { return knobs[i].a; }
KEPT void tick(void) { meter.out++; }
KEPT long twice(void *p) { return 2 * peak(p); }
