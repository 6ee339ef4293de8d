// Namespaces, templates, inheritance, lambdas and exceptions.
#include <list>
#include <vector>
#include "case.h"

namespace geo { namespace {
template <class T> struct Box { T lo, hi; };
template <class T> CASE T top(const Box<T> &b) { return b.hi; }
} }
extern "C" CASE double tops(const void *a, const void *b) { return geo::top(*(const geo::Box<int> *)a) + geo::top(*(const geo::Box<double> *)b); }
//= top<int>: geo::Box<int>+4 hi
//= top<double>: geo::Box<double>+8 hi

class Mark {};
class Hdr { public: Hdr(); long seq; short kind; };
class Pos { public: double x, y; };
class Msg : public Mark, public Hdr, public Pos { public: int len; };
class Ack : public Hdr { public: short code; };
Hdr::Hdr() : seq(0), kind(0) {}
Msg message;
Ack ack;
extern "C" CASE double second_base(Msg &m) { return m.y; }
//= second_base: Msg+24 Pos::y
extern "C" CASE short tail_padding(Ack &a) { return a.code; }
//= tail_padding: Ack+10 code

struct Shared { long id, uses; };
struct Left : virtual Shared { long left; Left(); };
Left::Left() : left(0) {}
extern "C" CASE long virtual_base(Left *l) { return l->uses; }
//= virtual_base: Left+0 _vptr; Shared+8 uses

struct Row { long k, v; };
struct Source { virtual ~Source(); virtual Row *pull(); Row row; };
Source::~Source() {}
Row *Source::pull() { return &row; }
extern "C" CASE long virtual_call(Source *s) { __asm__("" : "+r"(s)); return s->pull()->v; }
//= virtual_call: Source+0 _vptr; Row+8 v; ?Source+16 row.v

struct Rows { long id; std::vector<Row> rows; } all_rows;
extern "C" CASE long in_vector(Rows &r, long i) { return r.rows[i].v; }
//= in_vector: Rows+8 rows._M_impl._M_start; Row+8 v

extern "C" CASE long in_list(std::list<Row *> &rows) { long sum = 0; for (Row *&row : rows) sum += row->v; return sum; }
//~ in_list: Row+8 v
std::list<Row *> all_listed;

template <class F> CASE long invoke(F &f) { return f(); }
extern "C" CASE long make_lambda(Row *row) { auto f = [row] { return row->v; }; return invoke(f); }
//~ invoke: Row+8 v

extern "C" CASE void may_throw(int n) { if (n) throw n; }
extern "C" CASE long landing_pad(Rows *r, Row **rows) {
  Row *row = *rows;
  try { may_throw(1); } catch (...) { return row->k + r->id; }
  return 0;
}
//= landing_pad: Row+0 k; Rows+0 id

int main() { return 0; }
