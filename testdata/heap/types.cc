// Allocates in the ways that C++ programs do. Each `//=` line gives a site's type, objects and bytes at the peak.
#include <list>
#include <map>
#include <memory>
#include <string>
#include <vector>

#define KEPT [[gnu::noinline]]
constexpr int count = 1000;

struct Order { bool is_open; long price; bool is_paid; };
struct Shape { virtual ~Shape() = default; virtual long area() const = 0; };
struct Square : Shape {
    long side, x, y;
    explicit Square(long side) : side(side), x(0), y(0) {}
    long area() const override { return side * side; }
};
struct Cell { long value = 1; int tag = 2; ~Cell() { asm volatile("" :: "r"(value)); } };
struct Session { long id, bytes, start, end, user; };

void *volatile kept;

KEPT Shape *square(long side) {
    return new Square(side); //= Square, 1000, 32000
}
KEPT void add(std::vector<Order> &orders, long price) {
    orders.push_back({true, price, false}); //= Order, 1024, 24576
}
KEPT void add(std::map<long, Order> &orders, long price) {
    orders[price].price = price; //= *_node<*<*Order>*, 1000, 64000
}
KEPT void add(std::list<Order> &orders, long price) {
    orders.push_back({true, price, false}); //= *_node<Order*, 1000, 40000
}
KEPT Cell *cells(int many) {
    Cell *all = new Cell[many]; //= Cell, 1000, 16008
    return all;
}
KEPT std::unique_ptr<Session> session() {
    return std::make_unique<Session>(); //= Session, 1000, 40000
}
KEPT void lengthen(std::string &text, int length) {
    text.reserve(length); //= char, 4096, 4096
    text.push_back('x');
}

int main(int arguments, char **) {
    std::vector<Order> vector;
    std::map<long, Order> map;
    std::list<Order> list;
    std::string text;
    for (int i = 0; i < count; i++) {
        kept = square(i);
        add(vector, i);
        add(map, i);
        add(list, i);
        kept = session().release();
    }
    kept = cells(count * arguments);
    lengthen(text, 4094 + arguments);
}
