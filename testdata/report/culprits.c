/* Workloads whose hot member is known by construction. Each runs for a fixed CPU time.
 *
 *   culprits chase|remapped|compare|dispatch|copy|memcpy|mutex
 */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#define WORKLOAD __attribute__((noinline))

/* 64 MiB of objects visited at random: far more than any cache or TLB keeps. */
enum { OBJECT = 256, COUNT = 1 << 18, BATCH = 1 << 12, MILLISECONDS = 200 };

struct node {
	long before[16];
	struct node *next;
	long after[15];
};

struct order {
	long before[16];
	long quantity;
	long after[15];
};

struct handler {
	long before[16];
	unsigned long (*handle)(unsigned long);
	long after[15];
};

struct point {
	long x, y;
};

struct body {
	long before[16];
	struct point position;
	long after[14];
};

struct packet {
	long length;
	char payload[4096];
	long checksum;
};

struct queue {
	long depth;
	pthread_mutex_t lock;
};

static unsigned long scatter(unsigned long value)
{
	return (value * 1664525 + 1013904223) % COUNT;
}

/* It has a page of its own, for `remap`. */
__attribute__((section("own"), aligned(4096))) WORKLOAD struct node *chase(struct node *node)
{
	for (int step = 0; step < BATCH; step++)
		node = node->next;
	return node;
}

__asm__(".pushsection own,\"ax\"\n.subsection 1\n.balign 4096\n.popsection");

WORKLOAD unsigned long compare(const struct order *orders, unsigned long at)
{
	for (int step = 0; step < BATCH; step++) {
		if (orders[at].quantity == 77)
			abort();
		at = scatter(at);
	}
	return at;
}

WORKLOAD unsigned long handle(unsigned long at)
{
	return scatter(at);
}

WORKLOAD unsigned long dispatch(const struct handler *handlers, unsigned long at)
{
	for (int step = 0; step < BATCH; step++)
		at = handlers[at].handle(at);
	return at;
}

WORKLOAD void copy(struct point *to, const struct body *body)
{
	*to = body->position;
}

WORKLOAD void forward(struct packet *to, const struct packet *from)
{
	memcpy(to->payload, from->payload, from->length);
}

WORKLOAD void enqueue(struct queue *queue)
{
	pthread_mutex_lock(&queue->lock);
	queue->depth++;
	pthread_mutex_unlock(&queue->lock);
}

/* Puts a page of code in anonymous memory at the same address, as loaders for huge pages do. */
static void remap(void *code)
{
	char *page = (char *)((unsigned long)code & -4096);
	char *copy = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	memcpy(copy, page, 4096);
	mmap(page, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
	memcpy(page, copy, 4096);
	mprotect(page, 4096, PROT_READ | PROT_EXEC);
}

static long cpu_time(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void *nothing(void *unused)
{
	return unused;
}

int main(int argc, char **argv)
{
	const char *name = argv[argc - 1];
	void *memory = malloc(COUNT * OBJECT);
	struct node *node = memory;
	struct packet *packets = memory;
	struct point point = { 0, 0 };
	unsigned long at = 0;
	pthread_t thread;

	if (!strcmp(name, "remapped")) {
		remap(chase);
		name = "chase";
	}
	/* The C library takes no real locks until there has been a second thread. */
	pthread_create(&thread, NULL, nothing, NULL);
	pthread_join(thread, NULL);
	for (unsigned long number = 0; number < COUNT; number++) {
		void **slot = (void **)((char *)memory + number * OBJECT + 128);

		*slot = !strcmp(name, "chase") ? (void *)(node + scatter(number)) :
			!strcmp(name, "dispatch") ? (void *)handle : (void *)scatter(number) + COUNT;
	}
	memset(memory, 0, sizeof(struct queue));
	packets[0].length = !strcmp(name, "memcpy") ? sizeof packets->payload : 0;

	for (long end = cpu_time() + MILLISECONDS; cpu_time() < end;) {
		if (!strcmp(name, "chase"))
			node = chase(node);
		else if (!strcmp(name, "compare"))
			at = compare(memory, at);
		else if (!strcmp(name, "dispatch"))
			at = dispatch(memory, at);
		else if (!strcmp(name, "copy"))
			for (int step = 0; step < BATCH; step++)
				copy(&point, (struct body *)memory + point.x % COUNT);
		else if (!strcmp(name, "memcpy"))
			for (int step = 0; step < BATCH; step++)
				forward(&packets[1 + step], &packets[0]);
		else
			for (int step = 0; step < BATCH; step++)
				enqueue(memory);
	}
	return node == NULL;
}
