/* Gives the same work to short-lived tasks, in `brief`, and to the first thread, in `lasting`.
 *
 *   short thread|fork|exec|nested MICROSECONDS TASKS [AT_ONCE]
 *
 * Each task works for about that long. With `nested`, each child has a child of its own do the work.
 * The share of `brief` in the CPU time of the two is printed, in percent.
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static long steps;
static _Atomic long *spent;

static long cpu_time(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000000000 + now.tv_nsec;
}

static inline __attribute__((always_inline)) void work(int account)
{
	long start = cpu_time();
	unsigned long value = account;

	for (long step = steps; step--;) {
		value = value * value + 1;
		asm volatile("" : "+r"(value));
	}
	spent[account] += cpu_time() - start;
}

__attribute__((noipa)) static void *brief(void *unused)
{
	work(0);
	return unused;
}

__attribute__((noipa)) static void lasting(void)
{
	work(1);
}

static void start_child(char *program, char *kind)
{
	char text[32];

	if (fork())
		return;
	snprintf(text, sizeof text, "%ld", steps);
	if (!strcmp(kind, "exec"))
		execl(program, program, text, NULL);
	if (!strcmp(kind, "nested") && fork())
		wait(NULL);
	else
		brief(NULL);
	_exit(0);
}

int main(int argc, char **argv)
{
	int file = open("spent.bin", O_RDWR | O_CREAT | (argc > 2 ? O_TRUNC : 0), 0600);

	if (ftruncate(file, 4096))
		return 1;
	spent = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
	if (argc == 2) {
		steps = atol(argv[1]);
		return brief(NULL) != NULL;
	}
	int tasks = atoi(argv[3]), at_once = argc > 4 ? atoi(argv[4]) : 1, uses_threads = !strcmp(argv[1], "thread");
	pthread_t threads[at_once];

	steps = 1000000;
	lasting();
	steps = atol(argv[2]) * 1000 * steps / spent[1];
	for (int started = 0; started < tasks; started += at_once) {
		for (int task = 0; task < at_once; task++)
			if (uses_threads)
				pthread_create(&threads[task], NULL, brief, NULL);
			else
				start_child(argv[0], argv[1]);
		for (int task = 0; task < at_once; task++)
			if (uses_threads)
				pthread_join(threads[task], NULL);
			else
				wait(NULL);
	}
	steps *= tasks;
	lasting();
	printf("%ld\n", 100 * spent[0] / (spent[0] + spent[1]));
	return 0;
}
