// The other unit of variables.cpp, with the only definition of Hidden.
struct Row { long id, value; };
struct View { long count; Row *rows; };
struct Owner { Row *row; ~Owner(); };
struct Source { virtual ~Source(); virtual int width(); virtual Row *pull(); };
struct Filter : Source { int width() override; };
struct Hidden { int secret[3]; };

Owner::~Owner() { row = nullptr; }
Source::~Source() {}
int Source::width() { return 1; }
Row *Source::pull() { return nullptr; }
int Filter::width() { return 2; }

extern "C" Row *imported(View *view, Hidden *hidden) { return view->rows + hidden->secret[1]; }
extern "C" [[noreturn]] void give_up() { __builtin_trap(); }
