/* A firewall's flow table. The members that every packet needs were added over the years, each
 * beside its relatives, so they lie on four cache lines. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { FLOWS = 1 << 12 };

struct flow {
	uint64_t key;
	uint8_t source[16];
	uint8_t destination[16];
	uint16_t source_port;
	uint16_t destination_port;
	uint64_t created;
	char interface[16];
	uint32_t allowed;
	char rule[60];
	uint64_t packets;
	uint64_t bytes;
	char owner[48];
	void (*on_expiry)(struct flow *);
	uint64_t last_seen;
	char comment[104];
};

static uint64_t mix(uint64_t x)
{
	x *= 0x9e3779b97f4a7c15;
	return x ^ x >> 29;
}

static void open_flow(struct flow *flow, uint64_t number)
{
	*flow = (struct flow){
		.key = mix(number),
		.source_port = number,
		.destination_port = 443,
		.interface = "eth0",
		.allowed = number % 64 != 0,
		.rule = "default",
	};
}

__attribute__((noinline)) static uint64_t filter(struct flow *table, uint64_t packets)
{
	uint64_t passed = 0;
	for (uint64_t now = 0; now < packets; now++) {
		uint64_t number = mix(now) % FLOWS;
		struct flow *flow = &table[number];
		if (flow->key != mix(number)) {
			fprintf(stderr, "%s: collision under rule %s\n", flow->interface, flow->rule);
			continue;
		}
		flow->packets++;
		flow->bytes += 64 + now % 1024;
		flow->last_seen = now;
		passed += flow->allowed;
	}
	return passed;
}

int main(int argc, char **argv)
{
	uint64_t millions = argc > 1 ? strtoull(argv[1], NULL, 10) : 200;
	struct flow *table = aligned_alloc(64, FLOWS * sizeof *table);
	for (uint64_t number = 0; number < FLOWS; number++)
		open_flow(&table[number], number);
	uint64_t passed = filter(table, millions * 1000000);
	printf("%lu packets passed; flow 7 had %lu bytes\n", passed, table[7].bytes);
}
