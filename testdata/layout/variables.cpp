// Variables and prototypes, as the analysis asks for them.
struct Row { long id, value; };
struct View { long count; Row *rows; };
struct Owner { Row *row; ~Owner(); };
struct Source { virtual ~Source(); virtual int width(); virtual Row *pull(); };
struct Filter : Source { int width() override; };
struct Hidden;

namespace app { Row table[4]; }
Row discarded;
thread_local View per_thread;
Filter filter;

extern "C" {
Row *imported(View *view, Hidden *hidden);
[[noreturn]] void give_up();

[[gnu::always_inline]] static inline long value_of(const Row *row) {
    return row->value * row->id;
}

[[gnu::noinline]] long by_pieces(View view) { return value_of(view.rows) + view.count; }
[[gnu::noinline]] long by_reference(int scale, Owner owner) { return owner.row->id * scale; }

[[gnu::noinline]] long with_static(long index, Hidden *hidden) {
    static Row cache[8];
    View local = {index, cache};
    if (!imported(&local, hidden)) give_up();
    return cache[index].id + app::table[index].id + per_thread.count++;
}
}

int main(int count, char **) {
    Owner owner = {app::table};
    return by_pieces({count, app::table}) + by_reference(count, owner) + with_static(count, nullptr) + filter.width();
}
