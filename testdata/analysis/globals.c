// Variables with static and thread storage.
#include "case.h"

struct knob { long a, b; } knobs[16];
CASE long one(void) { return knobs[3].b; }
//= one: struct knob+8 b
CASE long nth(long i) { return knobs[i].b; }
//= nth: struct knob+8 b
CASE long before(long i) { return knobs[i - 1].b; }
//= before: struct knob+8 b

__thread struct meter { long in, out; } meter;
static __thread struct gauge { long low, high, spare; } first, second;
CASE void tick(void) { meter.out++; }
//= tick: struct meter+8 out
CASE void tock(struct gauge **out) { first.high++; second.low++; out[0] = &first; out[1] = &second; }
//= tock: struct gauge+8 high; struct gauge+0 low

struct unused { long never, used; } unused;

int main(void) { return 0; }
