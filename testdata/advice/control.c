/* A key-value cache that is laid out well: what a lookup needs is on one line, the table is only
 * read, and each thread's counter has a line to itself. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { ENTRIES = 1 << 18 };

struct entry {
	_Alignas(64) uint64_t key;
	uint64_t value;
	uint64_t expires;
	uint32_t flags;
	uint32_t length;
	char origin[32];
};

struct cache {
	struct entry *entries;
	uint64_t lookups;
	_Alignas(64) atomic_ulong front_hits;
	_Alignas(64) atomic_ulong back_hits;
};

static uint64_t mix(uint64_t x)
{
	x *= 0x9e3779b97f4a7c15;
	return x ^ x >> 29;
}

static inline uint64_t look_up(const struct cache *cache, uint64_t now)
{
	uint64_t key = mix(now) % ENTRIES;
	const struct entry *entry = &cache->entries[key];
	return entry->key == key && entry->expires > now && !entry->flags ? entry->value : 0;
}

static void *serve_front(void *argument)
{
	struct cache *cache = argument;
	for (uint64_t now = 0; now < cache->lookups; now++)
		cache->front_hits += look_up(cache, now);
	return NULL;
}

static void *serve_back(void *argument)
{
	struct cache *cache = argument;
	for (uint64_t now = cache->lookups; now > 0; now--)
		cache->back_hits += look_up(cache, now);
	return NULL;
}

int main(int argc, char **argv)
{
	static struct cache cache;
	cache.lookups = (argc > 1 ? strtoull(argv[1], NULL, 10) : 20) * 1000000;
	cache.entries = aligned_alloc(64, ENTRIES * sizeof *cache.entries);
	for (uint64_t key = 0; key < ENTRIES; key++)
		cache.entries[key] = (struct entry){.key = key, .value = 1, .expires = -1, .origin = "disk"};
	pthread_t front, back;
	pthread_create(&front, NULL, serve_front, &cache);
	pthread_create(&back, NULL, serve_back, &cache);
	pthread_join(front, NULL);
	pthread_join(back, NULL);
	printf("%lu and %lu hits\n", cache.front_hits, cache.back_hits);
}
