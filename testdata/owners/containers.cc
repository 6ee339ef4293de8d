// Standard containers. Run with the name of an owner, it spends its time on that owner's data.
#include <cstdio>
#include <ctime>
#include <deque>
#include <list>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#define APART __attribute__((noinline))
constexpr long COUNT = 1 << 16, BATCH = 1 << 10;

struct Order {
  long price;
  char note[120];
};

struct Shop {
  std::unordered_map<std::string, long> by_name, by_alias;
  std::map<long, long> prices, stock;
  std::vector<Order> orders;
  std::vector<std::unique_ptr<Order>> boxed;
  std::vector<std::shared_ptr<Order>> shared;
  std::deque<Order> backlog;
  std::list<Order> history;
  std::string text;
};

static unsigned long seed = 1;
long sum;

static long pick(long count) {
  seed = seed * 6364136223846793005 + 1;
  return ((seed >> 33) + sum) % count;
}

static std::string key(long number) { return "a key that is too long to lie inline " + std::to_string(number); }

APART void find_name(Shop &shop) { shop.by_name[key(pick(COUNT))]++; }
APART void find_alias(Shop &shop) { shop.by_alias[key(pick(COUNT))]++; }
APART void find_price(Shop &shop) { shop.prices[pick(COUNT * 2)]++; }

APART void walk_stock(Shop &shop) {
  if (shop.stock.size() < COUNT) shop.stock[pick(1 << 30)];
  else if (pick(BATCH) == 0)
    for (auto &item : shop.stock) sum += item.second;
}

APART void read_order(Shop &shop) {
  if (shop.orders.empty()) shop.orders.resize(COUNT * 2);
  sum += shop.orders[pick(COUNT * 2)].price;
}

APART void read_boxed(Shop &shop) {
  while (shop.boxed.size() < COUNT) shop.boxed.push_back(std::make_unique<Order>());
  sum += shop.boxed[pick(COUNT)]->price;
}

APART void read_shared(Shop &shop) {
  while (shop.shared.size() < COUNT) shop.shared.push_back(std::make_shared<Order>());
  sum += shop.shared[pick(COUNT)]->price;
}

APART void read_backlog(Shop &shop) {
  if (shop.backlog.empty()) shop.backlog.resize(COUNT);
  sum += shop.backlog[pick(COUNT)].price;
}

APART void walk_history(Shop &shop) {
  if (shop.history.empty()) shop.history.resize(COUNT);
  if (pick(64) == 0)
    for (const Order &order : shop.history) sum += order.price;
}

APART void read_text(Shop &shop) {
  if (shop.text.empty()) shop.text.resize(COUNT * 256);
  sum += shop.text[pick(COUNT * 256)];
}

int main(int argc, char **argv) {
  const std::pair<std::string, void (*)(Shop &)> modes[] = {
      {"Shop.by_name", find_name}, {"Shop.by_alias", find_alias},  {"Shop.prices", find_price},
      {"Shop.stock", walk_stock},  {"Shop.orders", read_order},    {"Shop.boxed", read_boxed},
      {"Shop.shared", read_shared}, {"Shop.backlog", read_backlog}, {"Shop.history", walk_history},
      {"Shop.text", read_text},
  };
  Shop &shop = *new Shop;
  for (auto &[owner, work] : modes) {
    if (argc == 1) puts(owner.c_str());
    else if (owner == argv[1])
      for (clock_t end = clock() + CLOCKS_PER_SEC / 4; clock() < end;)
        for (int round = 0; round < BATCH; round++) work(shop);
  }
}
