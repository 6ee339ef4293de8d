// What C lacks: bases, virtual calls, templates, namespaces and pointers to members.
namespace net {
struct Counted { int references; virtual void release(); };
struct Named { const char *name; };
template <class T, int N> struct Ring { T slots[N]; T &at(int index) { return slots[index % N]; } };
class Conn : public Named, public virtual Counted {
public:
    Ring<long, 4> ring;
    static int count;
    long Conn::*field;
    long poll(Conn &other);
};
int Conn::count;
void Counted::release() { references--; }
long Conn::poll(Conn &other) {
    other.release();
    return ring.at(count) + other.*field + *name;
}
Conn first;
}
