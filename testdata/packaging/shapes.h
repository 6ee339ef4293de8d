/* Each member that the functions touch is touched by one of them, in one way. */

#ifdef __clang__
#define KEPT __attribute__((noinline))
#else
#define KEPT __attribute__((noipa))
#endif

/* Keeps the compiler from merging two branches into one access. */
#define APART __asm__ volatile("" : : : "memory")

typedef struct { long hits, miss; } tally;
typedef struct { long lo, hi; } span;
typedef const span *span_ref;
typedef span_ref handle;
typedef struct tip { long a, b; } *tip_p;
struct stem { long n; tip_p t; };
struct hook { struct hook *n; };
struct item { long cost, weight; struct hook h; };
struct ctl { long ok, errs, moves, slips; };
struct knob { long a, b; };
struct meter { long in, out; };
struct gauge { long min, max; };

__attribute__((cold)) void moan(void);
long misses(tally *t);
long high(handle h);
long advance(struct ctl *c, int bad);
long peak(struct gauge *g);
long reach(struct stem *s);
long total(struct hook *p);
long step(struct ctl *c, int bad);
long one(void);
long nth(long i);
void tick(void);
long twice(void *p);
