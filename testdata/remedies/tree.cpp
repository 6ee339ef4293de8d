// A tree that is only searched. Nothing calls the one function that needs its order.
#include <map>

#include "common.h"

class Prices {
public:
    void set(long item, long price) { by_item_[item] = price; }
    APART long get(long item) const {
        std::map<long, long>::const_iterator found = by_item_.find(item);
        return found == by_item_.end() ? 0 : found->second;
    }
    long first() const { return by_item_.begin()->first; }

private:
    std::map<long, long> by_item_;
};

int main() {
    Prices prices;
    const long items = 200000;
    for (long i = 0; i < items; i++) prices.set(mix(i), i);
    long sum = 0;
    for (long i = 0; i < 4 * items; i++) sum += prices.get(mix(mix(i) % items));
    // IN_ORDER
    printf("%ld\n", sum);
}
