#include "shapes.h"

KEPT long misses(tally *t) { return t->miss; }
KEPT long high(handle h) { return h->hi; }

/* Its cold part needs a range list, so the second file's lists do not start at offset 0. */
KEPT long advance(struct ctl *c, int bad) {
    if (bad) {
        moan();
        long slips = ++c->slips;
        APART;
        return slips;
    }
    return ++c->moves;
}

/* Link-time optimisation inlines it into the other file. */
long peak(struct gauge *g) { return ++g->max; }
