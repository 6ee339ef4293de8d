// Prints all that it can see of its allocator and its surroundings, apart from addresses.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

void *volatile kept;
volatile size_t too_much = SIZE_MAX / 2;

static void *churn(void *unused) {
  for (int i = 0; i < 100000; i++) free(realloc(malloc(i % 200), i % 300));
  return unused;
}

static void on_own_stack(void) { free(kept = malloc(77)); }

int main(void) {
  errno = 42;
  kept = malloc(100);
  printf("errno %d, usable %zu, dlerror %d\n", errno, malloc_usable_size(kept), dlerror() != NULL);
  void *block = NULL;
  printf("too much: %d", (kept = malloc(too_much)) == NULL);
  printf(" %d %d\n", errno, (kept = calloc(too_much, 4)) == NULL);
  printf("aligned: %d %d", (int)((uintptr_t)(kept = aligned_alloc(256, 512)) % 256), (int)((uintptr_t)(kept = valloc(9)) % 4096));
  printf(" %d %d\n", posix_memalign(&block, 64, too_much), block == NULL);
  printf("next descriptor %d\n", open("/dev/null", O_RDONLY));
  dlclose(dlopen("libm.so.6", RTLD_NOW));

#ifndef __SANITIZE_ADDRESS__
  static char stack[1 << 16];
  static ucontext_t outer, inner;
  getcontext(&inner);
  inner.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
  inner.uc_link = &outer;
  makecontext(&inner, on_own_stack, 0);
  swapcontext(&outer, &inner);
#endif

  pthread_t threads[3];
  for (int i = 0; i < 3; i++) pthread_create(&threads[i], NULL, churn, NULL);
#ifndef __SANITIZE_ADDRESS__
  // Some of these forks come while another thread is in the middle of an allocation.
  for (int i = 0; i < 20; i++) {
    int status;
    if (fork() == 0) _exit((kept = malloc(10)) == NULL);
    wait(&status);
    printf("%d", status);
  }
#endif
  for (int i = 0; i < 3; i++) pthread_join(threads[i], NULL);
  puts("");
}
