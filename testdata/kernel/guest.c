// The program that `cargo xtask guest` records: a list, a library routine and an atomic counter.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define KEPT __attribute__((noipa))
enum { NODES = 1 << 17, ROUNDS = 12 };

struct node { struct node *next; long key; char name[112]; };
struct counters { long sent, received; };
struct server { struct node *nodes; } server;
_Alignas(64) struct counters counters;

KEPT long walk(struct node *node) {
  long sum = 0;
  for (int i = 0; i < NODES; i++, node = node->next) sum += node->key;
  return sum;
}

KEPT void rename_node(struct node *node, size_t length) { memset(node->name, 'x', length), node->key++; }

KEPT void *receive(void *unused) {
  for (long i = 0; i < 20L * NODES * ROUNDS / 4; i++) __atomic_fetch_add(&counters.received, 1, __ATOMIC_RELAXED);
  return unused;
}

int main(void) {
  server.nodes = calloc(NODES, sizeof *server.nodes);
  for (long i = 0; i < NODES; i++) server.nodes[i].next = &server.nodes[(i * 60061 + 7) % NODES];
  pthread_t thread;
  pthread_create(&thread, 0, receive, 0);
  long sum = 0;
  for (int round = 0; round < ROUNDS; round++) {
    for (int i = 0; i < 8; i++) sum += walk(server.nodes);
    for (int i = 0; i < NODES; i++) rename_node(&server.nodes[i], 100);
  }
  pthread_join(thread, 0);
  return sum < 0;
}
