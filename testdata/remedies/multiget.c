// A batch of keys is looked up in a chained table, by a function that the loop calls.
#include "common.h"

enum { KEYS = 1 << 20, BATCH = 128 };
struct entry { struct entry *next; char *key; long value; };
struct store { struct entry **buckets; long mask; };

static uint64_t hash(const char *key) {
    uint64_t word;
    memcpy(&word, key, sizeof word);
    return mix(word);
}

APART struct entry *find(struct store *store, const char *key) {
    struct entry *entry = store->buckets[hash(key) & store->mask];
    while (entry && strcmp(entry->key, key)) entry = entry->next;
    return entry;
}

APART long get_all(struct store *store, char (*keys)[16], int count) {
    long sum = 0;
    for (int i = 0; i < count; i++) { /* the loop */
        struct entry *entry = find(store, keys[i]);
        if (entry) sum += entry->value;
    }
    return sum;
}

static void name(char *key, uint64_t number) {
    for (int place = 0; place < 8; place++) key[place] = 'a' + (number >> 4 * place & 15);
    key[8] = 0;
}

int main(void) {
    struct store store = {calloc(KEYS, sizeof *store.buckets), KEYS - 1};
    for (long number = 0; number < KEYS; number++) {
        struct entry *entry = malloc(sizeof *entry);
        name(entry->key = malloc(16), entry->value = number);
        struct entry **bucket = &store.buckets[hash(entry->key) & store.mask];
        entry->next = *bucket, *bucket = entry;
    }
    long sum = 0;
    for (long first = 0; first < 3 * KEYS; first += BATCH) {
        char keys[BATCH][16];
        for (int i = 0; i < BATCH; i++) name(keys[i], mix(first + i) % KEYS);
        sum += get_all(&store, keys, BATCH);
    }
    printf("%ld\n", sum);
}
