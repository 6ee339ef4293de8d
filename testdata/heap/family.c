// Allocates in threads, in a forked child, and in a program that a child runs.
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

struct early { long a; };
struct threaded { long a, b; };
struct forked { long a, b, c; };
struct executed { long a, b, c, d; };
void *volatile kept;

#define MAKE(type, count) for (int i = 0; i < count; i++) { struct type *it = malloc(sizeof *it); it->a = i; kept = it; }

static void *work(void *unused) {
  MAKE(threaded, 5000)
  return unused;
}

int main(int count, char **words) {
  if (count > 1) {
    MAKE(executed, 700)
    return 0;
  }
  MAKE(early, 300)
  pthread_t threads[4];
  for (int i = 0; i < 4; i++) pthread_create(&threads[i], NULL, work, NULL);
  for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
  if (fork() == 0) {
    MAKE(forked, 900)
    execl(words[0], words[0], "again", NULL);
  }
  wait(NULL);
  return 3;
}
