// Functions with identical code and different types. Each `use_` function calls one of them.
#include <stdlib.h>

#define KEPT __attribute__((noinline))

struct apple { long id, weight; };
struct invoice { long number, total; };
struct pear { int size, seeds; struct pear *next; };
struct bill { int year, cents; struct bill *later; };
struct plum { char name[24]; double mass; };
struct loan { char bank[24]; double rate; };

KEPT long weigh(struct apple *a, long n) {
    long sum = 0;
    for (long i = 0; i < n; i++) sum += a[i * 4099 % n].weight;
    return sum;
}
KEPT long charge(struct invoice *v, long n) {
    long sum = 0;
    for (long i = 0; i < n; i++) sum += v[i * 4099 % n].total;
    return sum;
}

static KEPT long count_seeds(struct pear *p) {
    long sum = 0;
    for (; p; p = p->next) sum += p->seeds;
    return sum;
}
static KEPT long count_cents(struct bill *b) {
    long sum = 0;
    for (; b; b = b->later) sum += b->cents;
    return sum;
}

KEPT double mass_of(void *data) { return ((struct plum *)data)->mass; }
KEPT double rate_of(void *data) {
    struct loan *loan = data;
    return loan->rate;
}

KEPT long use_apples(struct apple *a, long n) { return weigh(a, n) + 1; }
KEPT long use_invoices(struct invoice *v, long n) { return charge(v, n) + 2; }
KEPT long use_pears(struct pear *p) { return count_seeds(p) + 3; }
KEPT long use_bills(struct bill *b) { return count_cents(b) + 4; }

int main(int argc, char **argv) {
    long n = 1 << 20, sum = 0;
    if (argc > 9) return use_pears((void *)argv) + use_bills((void *)argv[1]) + mass_of(argv) + rate_of(argv[2]);
    struct apple *apples = calloc(n + argc, sizeof *apples);
    struct invoice *invoices = calloc(n + argc, sizeof *invoices);
    for (long i = 0; i < n; i++) apples[i].id = invoices[i].number = i;
    for (int round = 0; round < 16; round++) {
        sum += round % 4 ? use_invoices(invoices, n + argc) : use_apples(apples, n + argc);
        __asm__ volatile("" ::: "memory");
    }
    return sum == 1;
}
