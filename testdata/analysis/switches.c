// Code that only a jump table reaches. Each case learns its pointer's type from before the jump.
#include "case.h"

struct cell { long a, b, c, d, e, f, g, h; };
struct holder { long kind; struct cell *cell; };
void (*volatile hook)(int);

//= choose: struct holder+0 kind; struct holder+8 cell; struct cell+0 a; struct cell+8 b; struct cell+16 c; struct cell+24 d; struct cell+32 e; struct cell+40 f; struct cell+48 g; struct cell+56 h; ?struct holder+0 kind (also cell)
CASE void choose(struct holder *holder) {
#define STEP(n, member) case n: hook(n); holder->cell->member += n; hook(-n); break;
  for (;;) {
    switch (holder->kind) {
      STEP(1, a) STEP(2, b) STEP(3, c) STEP(4, d) STEP(5, e) STEP(6, f) STEP(7, g) STEP(8, h)
      case 9 ... 20: hook(30); break;
      case 21: hook(31); hook(0); break;
      case 22: hook(0); hook(32); break;
      case 23: hook(33); hook(1); break;
      default: return;
    }
  }
}

//= thread: struct holder+0 kind; struct holder+8 cell; struct cell+0 a; struct cell+8 b
CASE void thread(struct holder *holder) {
  static void *const next[] = {&&first, &&second, &&end};
  goto *next[holder->kind];
first:
  hook(1), holder->cell->a++, hook(2);
  goto *next[holder->kind];
second:
  hook(3), holder->cell->b *= 3, hook(4);
  goto *next[holder->kind];
end:;
}

int main(void) { return 0; }
