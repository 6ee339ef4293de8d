// Class hierarchies. The program prints where the compiler really puts each virtual base.
#include <cstdio>
#include <map>
#include <string>
#include <vector>

class Mark {};
class Hdr { public: Hdr() : seq(0), kind(0) {} long seq; short kind; };
class Pos { public: double x, y; };
class Msg : public Mark, public Hdr, public Pos { public: int len; static int count; };
class Ack : public Hdr { public: short code; };

namespace geo { namespace {
template <class T> struct Box { T lo, hi; };
} }

struct Library {
    std::string name;
    std::vector<int> ids;
    std::map<std::string, long> index;
    int Library::*member;
    void (Library::*method)();
    Pos &origin;
};

struct Root { long id; };
struct Small { char c; };
struct Face { virtual int kind() { return 0; } };
struct Padded { Padded() {} long a; char b; };
struct alignas(32) Wide { char w; };
struct Left : virtual Root { int l; };
struct Right : virtual Root { char r; };
struct Diamond : Left, Right { char d; };
struct Mixed : Pos, virtual Small, virtual Root { char m; };
struct Shared : virtual Face { long s; };
struct Deep : virtual Left, virtual Small { int e; };
struct Tight : virtual Padded, virtual Small, virtual Mark { int t; };
struct Spread : virtual Wide, Right { int p; };

#define WHERE(Class, Base) { \
    Class object; \
    std::printf(#Class " " #Base " %td\n", (char *)static_cast<Base *>(&object) - (char *)&object); \
}

Msg msg;
Ack ack;
geo::Box<int> ints;
geo::Box<double> doubles;
Pos origin;
Library library{"", {}, {}, nullptr, nullptr, origin};

int main() {
    WHERE(Left, Root)
    WHERE(Diamond, Root)
    WHERE(Mixed, Small) WHERE(Mixed, Root)
    WHERE(Shared, Face)
    WHERE(Deep, Left) WHERE(Deep, Root) WHERE(Deep, Small)
    WHERE(Tight, Padded) WHERE(Tight, Small) WHERE(Tight, Mark)
    WHERE(Spread, Wide) WHERE(Spread, Root)
    return ints.lo + doubles.hi;
}
