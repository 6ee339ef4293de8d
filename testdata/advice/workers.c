/* A log scanner. Each worker keeps its own tally, which a monitor may read at any time, and the
 * tallies are neighbours in an array. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { WORKERS = 2 };

struct tally {
	atomic_ulong lines;
	atomic_ulong errors;
};

static _Alignas(64) struct tally tallies[WORKERS];
static uint64_t lines_each;

static void *scan(void *argument)
{
	struct tally *tally = argument;
	uint64_t state = 1 + (tally - tallies);
	for (uint64_t left = lines_each; left > 0; left--) {
		state = state * 6364136223846793005 + 1442695040888963407;
		tally->lines++;
		if (state >> 58 == 0)
			tally->errors++;
	}
	return NULL;
}

int main(int argc, char **argv)
{
	lines_each = (argc > 1 ? strtoull(argv[1], NULL, 10) : 50) * 1000000;
	pthread_t threads[WORKERS];
	for (int worker = 0; worker < WORKERS; worker++)
		pthread_create(&threads[worker], NULL, scan, &tallies[worker]);
	for (int worker = 0; worker < WORKERS; worker++) {
		pthread_join(threads[worker], NULL);
		printf("%lu errors in %lu lines\n", tallies[worker].errors, tallies[worker].lines);
	}
}
