/* Does a fixed amount of arithmetic and prints the seconds that it took.
 *
 *   crunch THREADS MILLIONS
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static long steps;

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec + time.tv_nsec / 1e9;
}

static void *crunch(void *seed)
{
	unsigned long value = (unsigned long)seed;

	for (long step = 0; step < steps; step++)
		value = (value ^ value >> 7) * 0x9e3779b97f4a7c15 + 1;
	return (void *)value;
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;

	int count = atoi(argv[1]);
	pthread_t threads[count];
	double start = now();

	steps = atol(argv[2]) * 1000000;
	for (int thread = 0; thread < count; thread++)
		pthread_create(&threads[thread], NULL, crunch, NULL);
	for (int thread = 0; thread < count; thread++)
		pthread_join(threads[thread], NULL);
	printf("%f\n", now() - start);
	return 0;
}
