// Each pass reads an account at random and branches on it, so the processor cannot run ahead.
#include "common.h"

enum { ACCOUNTS = 1 << 21, ORDERS = 1 << 21 };
struct account { long balance, limit; };

APART static long settle(struct account *accounts, const unsigned *orders, long count) {
    long total = 0;
    for (long i = 0; i < count; i++) { /* the loop */
        struct account *account = &accounts[orders[i]];
        for (long step = account->balance & 3; step >= 0; step--) total = mix(total + step);
    }
    return total;
}

int main(void) {
    struct account *accounts = calloc(ACCOUNTS, sizeof *accounts);
    unsigned *orders = calloc(ORDERS, sizeof *orders);
    for (long i = 0; i < ACCOUNTS; i++) accounts[i].balance = mix(i);
    for (long i = 0; i < ORDERS; i++) orders[i] = mix(i + 1) % ACCOUNTS;
    long total = 0;
    for (int round = 0; round < 3; round++) total += settle(accounts, orders, ORDERS - round);
    printf("%ld\n", total);
}
