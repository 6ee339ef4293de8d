/* Two threads or processes on two cores, using memory in the way that the argument names. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

struct pair {
	volatile long left, right;
};

struct padded {
	_Alignas(64) volatile long left;
	_Alignas(64) volatile long right;
};

struct slot {
	volatile long count;
};

struct service {
	atomic_long requests;
	volatile long limit;
};

struct guarded {
	pthread_spinlock_t lock;
	volatile long total;
};

static _Alignas(64) volatile long counts[8];
__attribute__((section(".data.pair"), no_reorder)) _Alignas(64) volatile long apples;
__attribute__((section(".data.pair"), no_reorder)) _Alignas(32) volatile long pears;

#define WORK(name, parameter, statement)                \
	__attribute__((noipa)) static void name(void *data) \
	{                                                   \
		parameter = data;                               \
		for (int round = 0; round < 100000; round++)    \
			statement;                                  \
	}

WORK(add_left, struct pair *pair, pair->left++)
WORK(add_right, struct pair *pair, pair->right++)
WORK(set_left, struct pair *pair, pair->left = round)
WORK(read_left, struct pair *pair, pair->left)
WORK(read_right, struct pair *pair, pair->right)
WORK(add_padded_left, struct padded *padded, padded->left++)
WORK(add_padded_right, struct padded *padded, padded->right++)
WORK(add_slot, struct slot *slot, slot->count++)
WORK(add_long, volatile long *number, ++*number)
WORK(add_apples, __attribute__((unused)) void *none, apples++)
WORK(add_pears, __attribute__((unused)) void *none, pears++)
WORK(serve, struct service *service, service->requests++)
WORK(read_limit, struct service *service, service->limit)
WORK(add_guarded, struct guarded *it, (pthread_spin_lock(&it->lock), it->total++, pthread_spin_unlock(&it->lock)))

struct job {
	void (*work)(void *);
	void *data;
	int side;
};

static sem_t turns[2];
static int takes_turns, swaps_tasks;
static pthread_barrier_t swap;

static double cpu_seconds(void)
{
	struct timespec now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec + now.tv_nsec / 1e9;
}

static void *run(void *argument)
{
	struct job *job = argument;
	cpu_set_t allowed, mine;
	sched_getaffinity(0, sizeof allowed, &allowed);
	CPU_ZERO(&mine);
	for (int cpu = 0, seen = 0; cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, &allowed) && seen++ == job->side)
			CPU_SET(cpu, &mine);
	sched_setaffinity(0, sizeof mine, &mine);

	for (int stint = 1; stint <= 30; stint++) {
		if (takes_turns)
			sem_wait(&turns[job->side]);
		if (swaps_tasks && stint % 10 == 1) {
			pthread_barrier_wait(&swap);
			job->data = (void *)((unsigned long)job->data ^ sizeof(struct slot));
		}
		while (cpu_seconds() < stint * 0.01)
			job->work(job->data);
		sem_post(&turns[!job->side]);
	}
	return NULL;
}

static int threads(void (*first)(void *), void *first_data, void (*second)(void *), void *second_data)
{
	pthread_t other;
	struct job jobs[] = {{first, first_data, 0}, {second, second_data, 1}};
	pthread_create(&other, NULL, run, &jobs[1]);
	run(&jobs[0]);
	return pthread_join(other, NULL);
}

static int processes(void (*first)(void *), void *first_data, void (*second)(void *), void *second_data)
{
	struct job jobs[] = {{first, first_data, 0}, {second, second_data, 1}};
	run(&jobs[fork() == 0]);
	wait(NULL);
	return 0;
}

static void *map(int flags, int file)
{
	return mmap(NULL, 4096, PROT_READ | PROT_WRITE, flags, file, 0);
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";
	char *heap = memset(aligned_alloc(64, 512), 0, 512);
	void *shared = map(MAP_SHARED | MAP_ANONYMOUS, -1);
	int file = memfd_create("table", 0);
	if (ftruncate(file, 4096) || sem_init(&turns[0], 0, 1) || sem_init(&turns[1], 0, 0))
		return 1;
	takes_turns = !strcmp(mode, "turns");
	swaps_tasks = !strcmp(mode, "pool") && !pthread_barrier_init(&swap, NULL, 2);

#define MODE(name, call) \
	if (!strcmp(mode, name)) \
		return call

	MODE("members", threads(add_left, heap, add_right, heap));
	MODE("store-and-read", threads(set_left, heap, read_right, heap));
	MODE("read-mostly", threads(serve, heap, read_limit, heap));
	MODE("elements", threads(add_slot, heap, add_slot, heap + sizeof(struct slot)));
	MODE("pool", threads(add_slot, heap, add_slot, heap + sizeof(struct slot)));
	MODE("global-array", threads(add_long, (void *)&counts[0], add_long, (void *)&counts[1]));
	MODE("globals", threads(add_apples, NULL, add_pears, NULL));
	MODE("same-member", threads(serve, heap, serve, heap));
	MODE("lock", (pthread_spin_init((void *)heap, 0), threads(add_guarded, heap, add_guarded, heap)));
	MODE("shared-mapping", processes(add_left, shared, add_right, shared));
	MODE("mapped-twice", processes(add_left, map(MAP_SHARED, file), add_right, map(MAP_SHARED, file)));

	MODE("own-objects", threads(add_left, heap, add_right, heap + 256));
	MODE("padded", threads(add_padded_left, heap, add_padded_right, heap));
	MODE("readers", threads(read_left, heap, read_right, heap));
	MODE("turns", threads(add_left, heap, add_right, heap));
	MODE("forked", processes(add_left, heap, add_right, heap));
	MODE("forked-globals", processes(add_apples, NULL, add_pears, NULL));
	MODE("own-mappings", processes(add_left, shared, add_right, map(MAP_SHARED | MAP_ANONYMOUS, -1)));
	return 2;
}
