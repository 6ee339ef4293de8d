/* Burns CPU time, so that tests get the same number of samples on a busy machine.
 *
 *   spin MILLISECONDS [THREADS [PROCESSES]]
 *
 * Each thread of each process runs for that much CPU time and touches new pages as it goes.
 * The line "ready" is printed once the first process has all its threads.
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { PAGE = 4096, PAGES = 256 };

static long milliseconds;
volatile long watched;

static long cpu_time(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

__attribute__((noinline)) static void *burn(void *unused)
{
	char *fresh = mmap(NULL, PAGES * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	madvise(fresh, PAGES * PAGE, MADV_NOHUGEPAGE);
	for (long round = 0; round < PAGES || cpu_time() < milliseconds; round++) {
		fresh[round % PAGES * PAGE] = 1;
		if (round < PAGES)
			watched = round;
		else
			for (volatile int step = 0; step < 200000; step++)
				;
	}
	return unused;
}

int main(int argc, char **argv)
{
	int threads = argc > 2 ? atoi(argv[2]) : 1, processes = argc > 3 ? atoi(argv[3]) : 1, is_first = 1;
	int file = open("shared.bin", O_RDWR | O_CREAT, 0600);
	pthread_t others[threads];

	milliseconds = atol(argv[1]);
	if (ftruncate(file, 2 * PAGE) == 0)
		mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, file, PAGE);
	while (is_first && --processes > 0)
		is_first = fork() != 0;
	for (int thread = 1; thread < threads; thread++)
		pthread_create(&others[thread], NULL, burn, NULL);
	if (is_first) {
		puts("ready");
		fflush(stdout);
	}
	burn(NULL);
	for (int thread = 1; thread < threads; thread++)
		pthread_join(others[thread], NULL);
	while (wait(NULL) > 0)
		;
	return 0;
}
