/* Each mode spends its time on one access whose cause is known. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define APART __attribute__((noinline, noclone))
enum { COUNT = 1 << 18, BATCH = 1 << 14 };

struct node { struct node *next; char rest[56]; };
struct row { long total; char rest[248]; };
struct coin { unsigned char heads; };
struct record { long stamp; char text[120]; };
struct scratch { long writes; char text[120]; };
struct image { long width; unsigned char *pixels; };
struct state { struct node *ring, *few; struct row *rows; struct record *records; struct image image; };

static struct coin coins[4096];
static struct scratch scratch;
static unsigned long seed = 1;
static volatile unsigned long sum;

static unsigned long pick(unsigned long count)
{
	seed = seed * 6364136223846793005 + 1;
	return (seed >> 33) % count;
}

APART static struct node *advance(struct node *node)
{
	for (int step = 0; step < BATCH; step++)
		node = node->next;
	return node;
}

APART void chase(struct state *state) { state->ring = advance(state->ring); }
APART void circle(struct state *state) { state->few = advance(state->few); }

APART void stride(struct state *state)
{
	long total = 0;
	for (struct row *row = state->rows; row < state->rows + COUNT / 4; row++)
		total += row->total;
	sum = total;
}

/* The load overwrites its index, and the frame hides the caller from the sampled stack. */
APART static unsigned long look_up(const unsigned char *pixels)
{
	volatile char frame[4096];
	unsigned long at = frame[0] = 0;
	for (int step = 0; step < BATCH; step++) {
		at = (pick(COUNT * 64) + at) * 40503 % (COUNT * 64);
		/* The pause makes some samples land just before the load. */
		__asm__ volatile("pause; movzbl (%1,%0,1),%k0" : "+r"(at) : "r"(pixels) : "memory");
	}
	return at;
}

APART void erased(struct state *state) { sum = look_up(state->image.pixels); }

/* Each addition takes longer than the processor needs to fetch ahead. */
APART void scan(struct state *state)
{
	double total = 0, *values = (double *)state->image.pixels;
	for (long at = 0; at < COUNT / 8 + state->image.width; at++)
		total += values[at];
	sum = total;
}

static void *count_up(void *counter)
{
	for (clock_t end = clock() + CLOCKS_PER_SEC / 2; clock() < end;)
		for (int step = 0; step < BATCH; step++)
			__atomic_fetch_add((long *)counter, 1, __ATOMIC_RELAXED);
	return NULL;
}

APART void thread(struct state *state)
{
	pthread_t other;
	pthread_create(&other, NULL, count_up, &scratch.writes);
	pthread_join(other, NULL);
}

APART void branch(struct state *state)
{
	for (int step = 0; step < BATCH; step++)
		if (coins[pick(4096)].heads)
			sum = step;
		else
			state->image.width++;
}

APART void copy(struct state *state)
{
	for (volatile int step = 0, length = 100; step < BATCH; step++)
		memcpy(scratch.text, state->records[pick(COUNT)].text, length);
}

APART void store(struct state *state)
{
	for (int step = 0; step < BATCH; step++) {
		((volatile struct record *)state->records)[pick(COUNT)].stamp = step;
		((volatile struct scratch *)&scratch)->writes = step;
	}
}

static void *touched(size_t bytes)
{
	volatile char *memory = calloc(bytes, 1);
	for (size_t at = 0; at < bytes; at += 4096)
		memory[at] = 0;
	return (void *)memory;
}

static struct node *ring_of(long count)
{
	struct node *nodes = touched(count * sizeof *nodes);
	for (long at = 0; at < count; at++)
		nodes[at].next = &nodes[(at * 40505 + 1) % count];
	return nodes;
}

int main(int argc, char **argv)
{
	static const struct { const char *name; void (*work)(struct state *); } modes[] = {
		{ "chase", chase }, { "circle", circle }, { "stride", stride }, { "erased", erased },
		{ "branch", branch }, { "copy", copy }, { "store", store }, { "scan", scan }, { "thread", thread },
	};
	struct state state = {
		ring_of(COUNT), ring_of(32), touched(COUNT * 64), touched(COUNT * 128), { 0, touched(COUNT * 64) },
	};
	for (int at = 0; at < 4096; at++)
		coins[at].heads = pick(2);
	for (size_t mode = 0; argc > 1 && mode < sizeof modes / sizeof *modes; mode++)
		for (clock_t end = clock() + CLOCKS_PER_SEC / 2; !strcmp(argv[1], modes[mode].name) && clock() < end;)
			modes[mode].work(&state);
}
