// The members are scattered, but the few objects stay in the cache, and the time is that of the divisions.
#include "common.h"

struct rate { long amount; char note[100]; long period; char text[100]; long result; };
static struct rate rates[16];

APART static void update(struct rate *rate) { rate->result += rate->amount / rate->period / rate->period; }

int main(void) {
    for (int i = 0; i < 16; i++) rates[i].amount = mix(i + 1) >> 1, rates[i].period = i + 3;
    for (long i = 0; i < 50000000; i++) update(&rates[i % 16]);
    printf("%ld\n", rates[3].result);
}
