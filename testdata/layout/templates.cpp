#include <map>
#include <memory>
#include <string>
#include <tuple>

namespace geo {
enum class Side : short { Left = -1, Right };
struct Point { int x; int at(long) const; };
template <class T> struct Cell { T first; struct Link { T *next; } link; };
}
namespace { struct Private {}; }
template <class...> struct Types { char unused; };
template <auto...> struct Values { char unused; };
template <template <class> class> struct Of { char unused; };
template <class T> [[gnu::noinline]] T first(geo::Cell<T> *cell) { return cell->first; }

geo::Cell<long> whole;
geo::Cell<double> real;
geo::Cell<geo::Cell<const char *>>::Link nested;
Types<> none;
Types<int> same;
Types<unsigned> alike;
Types<char *const, const volatile int &, int &&, int[2][3], int (*)[4], void, decltype(nullptr)> indirect;
Types<void(int, ...), char *(*)(long), int geo::Point::*, int (geo::Point::*)(long) const> functions;
[[gnu::used]] Types<Private> hidden;
Values<-3, 3u, 3l, 3ul, 3ll, 3ull, (short)-2, true, 'a', '\n', (unsigned char)200, geo::Side::Left> values;
Of<geo::Cell> of;
std::map<std::string, std::tuple<int, std::unique_ptr<geo::Point>>> library;

int main() { return first(&whole) + first(&real) + library.size(); }
