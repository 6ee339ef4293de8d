// Accesses for synthetic recordings of AArch64 code.
#define KEPT __attribute__((noipa))

struct item { long id, price; };
struct stats { long sent, received; };
struct store { struct item *items; struct stats stats; } store;

KEPT long read_price(struct item *item) { return item->price; }

KEPT void write_id(struct item *item, long id) { item->id = id; }

KEPT long total(struct item *items, long count) {
  long sum = 0;
  for (long i = 0; i < count; i++) sum += items[i].id;
  return sum;
}

// gcc calls a helper for this, which has no frame.
KEPT long count_received(struct stats *stats) { return __atomic_fetch_add(&stats->received, 1, __ATOMIC_ACQ_REL) + 1; }

KEPT long first_price(void) { return read_price(store.items) + 1; }

int main(void) { return first_price() + count_received(&store.stats) + 1; }
