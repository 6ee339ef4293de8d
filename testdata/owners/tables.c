/* Hand-written containers. Run with the name of an owner, it spends its time on that owner's data. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define APART __attribute__((noinline))
enum { COUNT = 1 << 17, BATCH = 1 << 10 };

struct entry { struct entry *next; char *key; long hits; };
struct table { struct entry **buckets; size_t mask, used; };
struct slot { long key, value; };
struct flat { struct slot *slots; size_t size; };
struct tree { struct tree *left, *right; long key; };
struct job { long cost; struct job *next; char name[48]; };
struct page { int number, flags, cells, free, depth, dirty, pins, kind, spare[2]; long stamp; unsigned char *data; };

struct server {
	long now;
	struct table *sessions, *users;
	struct flat prices;
	struct tree *timers;
	struct job *queue;
	struct page *current;
};

static struct table symbols, keywords;
static struct slot counters[COUNT * 8];
static unsigned long seed = 1;
static long sum;

static unsigned long pick(unsigned long count)
{
	seed = seed * 6364136223846793005 + 1;
	return (seed >> 33) % count;
}

APART static void table_start(struct table *table)
{
	table->buckets = calloc(COUNT / 2, sizeof *table->buckets);
	table->mask = COUNT / 2 - 1;
}

APART static struct entry *table_find(struct table *table, unsigned long number)
{
	char key[24] = "key ";
	for (unsigned long rest = number, at = 4; rest; rest /= 16)
		key[at++] = 'a' + rest % 16;
	struct entry **bucket = &table->buckets[number * 40503 & table->mask], *entry;
	for (entry = *bucket; entry; entry = entry->next)
		if (!strcmp(entry->key, key))
			return entry;
	entry = malloc(sizeof *entry);
	*entry = (struct entry){ *bucket, strdup(key), 0 };
	table->used++;
	return *bucket = entry;
}

APART static long flat_get(const struct flat *flat, unsigned long key)
{
	return flat->slots[key % flat->size].value;
}

APART static void tree_add(struct tree **link, long key)
{
	while (*link && (*link)->key != key)
		link = key < (*link)->key ? &(*link)->left : &(*link)->right;
	if (!*link)
		(*link = calloc(1, sizeof **link))->key = key;
}

APART void count_session(struct server *server) { table_find(server->sessions, pick(COUNT))->hits++; }
APART void count_user(struct server *server) { table_find(server->users, pick(COUNT))->hits++; }
APART void count_symbol(struct server *server) { table_find(&symbols, pick(COUNT))->hits += server->now; }
APART void count_keyword(struct server *server) { table_find(&keywords, pick(COUNT))->hits += server->now; }
APART void add_price(struct server *server) { sum += flat_get(&server->prices, pick(COUNT * 8) + sum); }
APART void add_counter(struct server *server) { sum += counters[(pick(COUNT * 8) + sum) % (COUNT * 8)].value; }
APART void set_timer(struct server *server) { tree_add(&server->timers, pick(COUNT)); server->now++; }
APART void read_page(struct server *server) { sum += server->current->data[(pick(COUNT * 128) + sum) % (COUNT * 128)]; }

APART void walk_queue(struct server *server)
{
	static long round;
	for (struct job *job = round++ % BATCH ? NULL : server->queue; job; job = job->next)
		sum += job->cost;
}

static void *touched(size_t bytes)
{
	volatile char *memory = calloc(bytes, 1);
	for (size_t at = 0; at < bytes; at += 4096)
		memory[at] = 0;
	return (void *)memory;
}

int main(int argc, char **argv)
{
	static const struct { const char *owner; void (*work)(struct server *); } modes[] = {
		{ "server.sessions", count_session }, { "server.users", count_user }, { "symbols", count_symbol },
		{ "keywords", count_keyword }, { "server.prices", add_price }, { "counters", add_counter },
		{ "server.timers", set_timer }, { "page.data[]", read_page }, { "server.queue", walk_queue },
	};
	struct table tables[2] = { 0 };
	struct page page = { .data = touched(COUNT * 128) };
	struct server server = { 1, &tables[0], &tables[1], { touched(sizeof counters), COUNT * 8 }, .current = &page };
	struct job *jobs = touched(COUNT * sizeof *jobs);
	for (long at = 0; at < COUNT; at++) {
		jobs[at * 40503 % COUNT].next = server.queue;
		server.queue = &jobs[at * 40503 % COUNT];
		((volatile struct slot *)counters)[at * 8].value = 0;
	}
	table_start(server.sessions), table_start(server.users), table_start(&symbols), table_start(&keywords);
	for (size_t mode = 0; mode < sizeof modes / sizeof *modes; mode++) {
		if (argc == 1)
			puts(modes[mode].owner);
		else if (!strcmp(argv[1], modes[mode].owner))
			for (clock_t end = clock() + CLOCKS_PER_SEC / 4; clock() < end;)
				for (int round = 0; round < BATCH; round++)
					modes[mode].work(&server);
	}
}
