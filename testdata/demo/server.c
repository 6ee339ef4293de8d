/* The bookkeeping of a network server, without the network: packets find their connection in a
 * hash table, and a sweep closes the connections that have gone quiet.
 *
 *   server [PACKETS]
 */
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CONNECTIONS = 1 << 19, BUCKETS = CONNECTIONS / 2, SWEEP_EVERY = 1 << 18, IDLE_LIMIT = 1 << 21 };

enum state { OPEN, CLOSED };

struct traffic {
	uint64_t packets;
	uint64_t bytes;
};

struct conn {
	uint64_t id;
	bool encrypted;
	char peer[46];
	uint16_t port;
	uint64_t opened_at;
	struct conn *next;
	unsigned char session_key[48];
	enum state state;
	struct traffic received;
	struct traffic sent;
	char user[32];
	uint64_t last_seen;
};

struct server {
	struct conn *buckets[BUCKETS];
	struct conn *pool;
	uint64_t now;
	uint64_t closed;
};

static uint64_t mix(uint64_t value)
{
	value = (value ^ value >> 31) * 0x9e3779b97f4a7c15;
	return value ^ value >> 29;
}

static void accept_all(struct server *server)
{
	for (uint64_t number = 0; number < CONNECTIONS; number++) {
		struct conn *conn = &server->pool[number];
		struct conn **bucket = &server->buckets[mix(number) % BUCKETS];

		conn->id = number;
		conn->port = 443;
		strcpy(conn->peer, "2001:db8::1");
		conn->next = *bucket;
		*bucket = conn;
	}
}

__attribute__((noinline)) struct conn *find_conn(struct server *server, uint64_t id)
{
	struct conn *conn = server->buckets[mix(id) % BUCKETS];

	while (conn && conn->id != id)
		conn = conn->next;
	return conn;
}

__attribute__((noinline)) void receive(struct server *server, struct conn *conn, uint64_t length)
{
	if (conn->state == CLOSED) {
		conn->state = OPEN;
		conn->opened_at = server->now;
	}
	conn->received.packets++;
	conn->received.bytes += length;
	conn->last_seen = server->now++;
}

__attribute__((noinline)) void expire_idle(struct server *server)
{
	for (struct conn *conn = server->pool; conn < server->pool + CONNECTIONS; conn++) {
		if (server->now - conn->last_seen > IDLE_LIMIT && conn->state == OPEN) {
			conn->state = CLOSED;
			server->closed++;
		}
	}
}

int main(int argc, char **argv)
{
	uint64_t packets = argc > 1 ? strtoull(argv[1], NULL, 10) : 10000000;
	struct server *server = calloc(1, sizeof *server);

	if (!server || !(server->pool = calloc(CONNECTIONS, sizeof *server->pool))) {
		perror("server");
		return 1;
	}
	accept_all(server);
	for (uint64_t packet = 1; packet <= packets; packet++) {
		uint64_t random = mix(packet);

		receive(server, find_conn(server, random % CONNECTIONS), random >> 54);
		if (packet % SWEEP_EVERY == 0)
			expire_idle(server);
	}
	printf("%llu packets, %llu connections closed\n", (unsigned long long)packets,
	       (unsigned long long)server->closed);
	return 0;
}
