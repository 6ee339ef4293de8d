/* A connection table with a little of everything that a view must draw: nested members, a union,
 * bitfields, arrays and holes. Walking the list takes most of the time.
 *
 * Usage: server [ROUNDS]. -DNEXT_RELEASE adds a member to struct conn and leaves struct stats alone.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

struct timer {
    uint64_t deadline;
    void (*expired)(struct timer *);
    uint32_t period;
};

struct conn {
    struct conn *next;
#ifdef NEXT_RELEASE
    uint64_t generation;
#endif
    int fd;
    unsigned open : 1, secure : 1, retries : 4;
    char kind;
    union {
        uint32_t v4;
        uint8_t v6[16];
    } peer;
    char name[70];
    struct timer idle;
    uint16_t port;
    uint64_t bytes[4];
    uint32_t requests;
};

struct stats {
    uint64_t served;
    uint64_t buckets[1 << 20];
};

enum { CONNS = 1 << 17 };

static struct stats stats;

static __attribute__((noinline)) uint64_t poll_all(struct conn *c, uint64_t now)
{
    uint64_t late = 0;
    for (; c; c = c->next) /* </script><b id="leak"> */
        late += c->fd < (int)now;
    return late;
}

static __attribute__((noinline)) uint64_t expire(struct conn *c, uint64_t now)
{
    if (c->idle.deadline > now)
        return 0;
    c->requests++;
    return c->idle.period;
}

static __attribute__((noinline)) uint64_t account(struct stats *s, uint64_t key)
{
    for (int i = 0; i < CONNS / 4; i++) {
        key = (key + s->buckets[key >> 44]) * 6364136223846793005u + 1442695040888963407u;
        s->served++;
    }
    return key;
}

int main(int argc, char **argv)
{
    int rounds = argc > 1 ? atoi(argv[1]) : 20;
    struct conn *table = calloc(CONNS, sizeof *table);
    if (!table)
        return 1;
    /* A full-period generator visits every slot once, in an order that no prefetcher follows. */
    unsigned at = 0;
    for (int i = 1; i < CONNS; i++) {
        unsigned to = (at * 1664525u + 1013904223u) % CONNS;
        table[at].next = &table[to];
        at = to;
    }
    for (int i = 0; i < 1 << 20; i += 512)
        stats.buckets[i] = i;

    uint64_t sum = 1;
    for (int round = 0; round < rounds; round++) {
        sum += poll_all(table, round);
        for (int i = 0; i < CONNS / 2; i++) {
            at = (at * 1664525u + 1013904223u) % CONNS;
            sum += expire(&table[at], round);
        }
        sum = account(&stats, sum);
    }
    printf("%llu\n", (unsigned long long)sum);
    return 0;
}
