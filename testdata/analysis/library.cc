// Standard containers whose elements lie behind a cast or in a union.
#include <list>
#include <map>
#include <variant>

#include "case.h"

struct Order { long id, price; };
struct Refund { long reason, amount; };

//~ first: *Order+8 price
CASE long first(std::list<Order> &orders) { return orders.front().price; }

//~ found: * second.amount
CASE long found(std::map<long, Refund> &refunds, long id) {
  auto at = refunds.find(id);
  return at == refunds.end() ? 0 : at->second.amount;
}

//~ settle: * _M_u._M_first._M_storage.price; * _M_u._M_rest._M_first._M_storage.amount
CASE void settle(std::variant<Order, Refund> &event) {
  if (event.index() == 0) std::get<0>(event).price += 3;
  else if (event.index() == 1) std::get<1>(event).amount ^= 5;
}

int main() {}
