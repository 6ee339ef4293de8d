//! What in a program's source is found to rely on a type's layout, and what is not.

use std::sync::Arc;

use fieldprof_image::Image;
use fieldprof_program::Program;
use fieldprof_source::{Code, Hold, Project};
use fieldprof_test_support::{Sandbox, tool};

const C_PRELUDE: &str = "
#define _GNU_SOURCE
#include <pthread.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>
";

/// Each case has its own `T`, with the members `a` to `d` of 8 bytes each. `@` makes a name its own.
const C_CASES: &[(&str, &str)] = &[
    ("", "void @f(T *p, T *q, int n) { memset(p, 0, sizeof *p); memcpy(p, q, n * sizeof(T)); *p = *q; }"),
    ("", "T *@f(int n) { size_t bytes = n * sizeof(T); T *p = malloc(bytes); memset(p, 0, bytes); return p; }"),
    ("", "T @x = {0}, @y = {.c = 1, .a = 2}, @z[3] = {0}; void @f(T **all, int n) { memset(all, 0, 8 * n); }"),
    ("", "int @c(const void *p, const void *q) { return ((T *)p)->b - ((T *)q)->b; } void @f(T *p) { qsort(p, 9, sizeof *p, @c); }"),
    ("", "void *@g(void *p) { ((T *)p)->a++; return 0; } void @f(T *p, pthread_t *t) { pthread_create(t, 0, @g, p); }"),
    ("", "static void *@u(const void *p) { return (void *)p; } T *@f(const T *p) { return @u(p); } int @g(const char *s) { return *(char *)@u(s); }"),
    ("all", "static void *@u(const void *p) { return (void *)p; } int @f(const T *p) { return ((char *)@u(p))[9]; }"),
    ("", "T *@f(long *b) { return (T *)((char *)b - offsetof(T, b)); }"),
    ("", "void @z(void *p, size_t n) { memset(p, 0, n); } void @f(T *p, int *q) { @z(p, sizeof *p); @z(q, sizeof *q); }"),
    ("", "void @f(T *p, FILE *out) { fwrite(&p->b, sizeof p->b, 1, out); fscanf(out, \"%ld\", &p->c); printf(\"%p\", p); }"),
    ("", "T *@f(void) { return mmap(0, 4096, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); }"),
    ("", "T *@f(void) { char *pool = aligned_alloc(64, 4096); return (T *)(pool + 48); }"),
    ("", "struct @s { long x; }; void *@k; long @f(T *t, struct @s *s, long *n, int i) {
        @k = t; @k = s; @k = n; return i ? ((T *)@k)->b : ((struct @s *)@k)->x + *(long *)@k; }"),
    ("", "void @f(T *p) { __typeof__(*p) copy = *p; __typeof__(p->b) n = 1; __typeof__(p) q = (__typeof__(p))&copy; }"),
    ("first 2", "T @x = {1, 2};"),
    ("", "T @x = {1, 2, 3, 4}, @y[] = {{1, 2, 3, 4}, {5, 6, 7, 8}}; T @f(long n) { return (T){n, -n, 0, 1}; }"),
    ("first 4", "T @f(long n) { T x = {n++, n++, 3, 4}; return x; }"),
    ("first 2", "T *@x = (T[]){{1, 2}, {3}, {4}, {5}};"),
    ("first 4", "struct @o { T in; } @x = {.in.a = 1, 2};"),
    ("first 4", "T @x[2] = {[1].a = 1, 2};"),
    ("first 4", "T @x = {__COUNTER__, __COUNTER__, 3, 4};"),
    ("first 4", "#define @TYPE T\n@TYPE @x = {1, 2, 3, 4};"),
    ("first 4", "struct @o { T in; } @x[] = {\n#include \"/dev/null\"\n};"),
    ("first 4", "T @x = {1, /* b */ 2, 3, 4};"),
    ("first 4", "#define @TWO 1, 2\nT @x = {@TWO, 3, 4};"),
    ("first 4", "#define @ALL(x) {x, 2, 3, 4}\nT @x = @ALL(1);"),
    ("first 4", "T @x = {1, 2,\n#ifdef @ON\n9,\n#endif\n3, 4};"),
    ("first 2", "void @f(T *p) { __typeof__(*p) x = {1, 2}; }"),
    ("first 3", "struct @o { T *all; }; void @f(struct @o *o) { __typeof__((o->all)[0]) x = {1, 2, 3}; }"),
    ("first 1", "struct @k { long key; }; int @c(const void *p, const void *q) { return ((struct @k *)q)->key; }
        void @f(T *p) { qsort(p, 9, sizeof *p, @c); }"),
    ("all", "int @c(const void *p, const void *q) { return strcmp(p, q); } void @f(T *p) { bsearch(\"\", p, 9, sizeof *p, @c); }"),
    ("first 3", "T @x = {.b = 1, 2};"),
    ("first 1", "struct @o { int n; T in[2]; } @x = {1, {{5}, {6}}};"),
    ("first 3", "struct @o { T in; int n; } @x = {1, 2, 3};"),
    ("first 2", "#define @INIT(x) {x, x}\nT @f(void) { return (T)@INIT(1); }"),
    ("first 2", "void @f(T *p) { memset(p, 0, 16); }"),
    ("first 1", "void @g(void *p) { memset(p, 0, 8); } void @f(T *p) { @g(p); }"),
    ("first 1", "void @g(void *p) { memset(p, 0, 8); } void (*@h)(void *) = @g; void @f(T *p) { @h(p); }"),
    ("first 1", "struct @p { void *extra; }; void @g(struct @p *p) { memset(p->extra, 0, 8); }
        void *@e(struct @p *p) { return p->extra; } long @f(struct @p *p) { return ((T *)@e(p))->c; }"),
    ("first 2", "struct @h { long x, y; }; long @f(void *p) { return ((struct @h *)p)->y; } long @g(T *p) { return @f(p); }"),
    ("first 2", "struct @h { long x, y; }; long @f(struct @h *p) { return ((T *)p)->d; }"),
    ("first 2", "struct @h { long x, y; } @x; void @f(T *p, T *q) { memcpy(p, q, sizeof(struct @h)); }"),
    ("first 2", "struct @s { long x, y; char z[99]; }; union @u { T t; struct @s s; } @x;"),
    ("first 2", "_Static_assert(offsetof(T, b) == 8, \"\");"),
    ("first 3", "size_t @f(void) { return (size_t)&((T *)0)->c; }"),
    ("first 1", "T *@f(T *p) { return (T *)&p->a; }"),
    ("size", "_Static_assert(sizeof(T) == 32, \"\");"),
    ("all", "void @f(T *p) { memset(p, 0, offsetof(T, c)); }"),
    ("all", "#define @CLEAR(p, m) memset(&(p)->m, 0, (char *)((p) + 1) - (char *)&(p)->m)\nvoid @f(T *p) { @CLEAR(p, c); }"),
    ("all", "void @f(T *p, T *q) { memcpy(&p->b, &q->b, 2 * sizeof(long)); }"),
    ("all", "void @z(void *p, size_t n) { memset(p, 0, n); } void @f(T *p) { @z(p, 16); }"),
    ("all", "long @f(T *p, int i) { return (&p->a)[i]; }"),
    ("all", "long @s(const long *v) { return v[0] + v[1]; } long @f(T *p) { return @s(&p->b); }"),
    ("all", "long @f(T *p) { return ((long *)p)[2]; }"),
    ("all", "long @f(T *p) { return *(long *)((char *)p + 16); }"),
    ("all", "int @h(const void *p, int n) { const unsigned char *s = p; int h = 0; while (n--) h += *s++; return h; }
        int @f(T *p) { return @h(p, sizeof *p); }"),
    ("all", "int @f(T *p, T *q) { return memcmp(p, q, sizeof *p); }"),
    ("all", "void @f(T *p, FILE *out) { fwrite(p, sizeof *p, 1, out); }"),
    ("all", "void @w(int fd, const void *p, size_t n) { write(fd, p, n); } void @f(T t) { @w(1, &t, sizeof t); }"),
    ("all", "struct @o { int n; T in[2]; }; void @f(struct @o *p) { read(0, p, sizeof *p); }"),
    ("all", "long @f(void) { static char bytes[99]; read(0, bytes, 99); return ((T *)bytes)->b; }"),
    ("all", "void @f(T *p, char *out) { memcpy(out + 4, p, sizeof *p); }"),
    ("all", "T *@f(int fd) { return mmap(0, 4096, 3, MAP_SHARED, fd, 0); }"),
    ("all", "void @f(T *p) { struct iovec v = {p, sizeof *p}; writev(1, &v, 1); }"),
    ("all", "union @u { T t; char bytes[32]; } @x;"),
    ("all", "void @plugin(T *); void @f(T *p) { @plugin(p); }"),
];

const CPP_PRELUDE: &str = "
#include <array>
#include <compare>
#include <cstring>
#include <fstream>
#include <map>
#include <memory>
#include <string>
#include <vector>
struct Loud { Loud(); ~Loud(); long x; };
long next();
";

const CPP_CASES: &[(&str, &str)] = &[
    ("", "void @f(std::vector<T> &v) { v.push_back(T{}); v.resize(4); v.emplace_back(); T t = v[0]; v.push_back(t); T u{t}; }"),
    ("", "struct @D : T { long e; }; long @f(T *p) { return static_cast<@D *>(p)->e; }"),
    ("", "void @f(std::vector<T> &v) { std::memset(v.data(), 0, v.size() * sizeof(T)); }"),
    ("first 1", "T @x{42};"),
    ("", "T @x{1, -2, 3, 4};"),
    ("first 4", "struct @N { operator long(); } @n; T @x{@n, @n, 3, 4};"),
    ("first 4", "namespace @n { struct @U { int w, x, y, z; }; using T = @U; } T @x{1, 2, 3, 4};"),
    ("first 2", "void @f(std::vector<T> &v) { v.push_back({1, 2}); }"),
    ("first 2", "void @f(std::vector<T> &v) { v.emplace_back(1, 2); }"),
    ("first 3", "std::vector<T> @v = {{1, 2, 3}};"),
    ("first 2", "std::map<int, T> @m; void @f() { @m[1] = {1, 2}; }"),
    ("first 2", "void @g(const T &) {} void @f() { @g({1, 2}); }"),
    ("first 2", "T @f() { return {1, 2}; }"),
    ("first 2", "auto @f() { return std::make_unique<T>(1, 2); }"),
    ("first 2", "template <class X> X @make() { return X{1, 2}; } T @f() { return @make<T>(); }"),
    ("first 4", "long @f(std::vector<T> &v) { auto &[w, x, y, z] = v[0]; return x; }"),
    ("first 4", "long @f(std::vector<T> &v) { for (auto [w, x, y, z] : v) return x; return 0; }"),
    ("first 4", "template <class X, class... A> X @make(A... a) { return X{a...}; } T @f() { return @make<T>(1, 2); }"),
    ("first 4", "template <class... A> T @make(A &&...a) { return {std::forward<A>(a)...}; } T @f() { return @make(1, 2); }"),
    ("first 2", "void @f(T *p) { std::remove_reference_t<decltype(*p)> x{1, 2}; }"),
    ("first 2", "void @f(T *p) { typename std::remove_pointer<T *>::type x{1, 2}; }"),
    ("a<c", "T @x{.a = 1, .c = 2};"),
    ("all", "void @f(std::ofstream &out, std::vector<T> &v) { out.write(reinterpret_cast<const char *>(v.data()), 64); }"),
    ("all", "template <class X> void @save(std::ostream &out, const X &x) { out.write((const char *)&x, sizeof x); }
        void @f(std::ostream &out, T &t) { @save(out, t); }"),
    ("all", "std::string @f(std::unique_ptr<T> &p) { return std::string((char *)p.get(), sizeof(T)); }"),
    ("", "= struct T { long a = 1, b, c, d; T(long n) : b(n), d(n + 1) {} };"),
    ("", "= struct T { std::string a; std::vector<int> b; long c, d; };"),
    ("a<c", "= struct T { long a, b, c, d; T(); }; T::T() : a(1), c(a + 1) {}"),
    ("b<d", "= struct T { long a, b = 2, c, d = 2 * b; };"),
    ("a<d", "= struct T { long a = next(), b, c, d = next(); };"),
    ("a<c", "= struct T { std::string a; long b; Loud c; long d; };"),
    ("a<b", "= struct T { long a; std::string b; long c, d; T(std::string s) : a(s.size()), b(std::move(s)) {} };"),
    ("first 4", "= struct T { long a, b, c, d; auto operator<=>(const T &) const = default; };"),
    ("a<c b<c", "= struct T { long a, b; using Id = long; Id c; long d; };"),
    ("all", "= struct T { long a; /* must be first */ long b, c, d; };"),
    ("all", "= #pragma pack(push, 1)\nstruct T { long a, b, c, d; };\n#pragma pack(pop)"),
];

const RUST_PRELUDE: &str =
    "#![allow(warnings)] struct Loud; impl Drop for Loud { fn drop(&mut self) {} } struct Holds(Vec<Loud>);";

const RUST_CASES: &[(&str, &str)] = &[
    (
        "",
        "= #[derive(Clone, Default, PartialEq, Debug)] struct T { a: u64, b: String, c: Vec<u8>, d: Option<Box<T>> }",
    ),
    ("first 4", "= #[derive(PartialEq, PartialOrd)] struct T { a: u64, b: u64, c: u64, d: u64 }"),
    ("first 4", "= #[derive(Hash)] struct T { a: u64, b: u64, c: u64, d: u64 }"),
    ("a<c c<d", "= struct T { a: Loud, b: u64, c: Holds, d: std::fs::File }"),
    ("all", "= #[repr(C)] struct T { a: u64, b: u64, c: u64, d: u64 } unsafe fn @f() {}"),
    ("all", "= struct T { a: u64, b: u64, c: u64,\n// Must be dropped after c.\nd: u64 }"),
];

/// Builds all cases into one library, and compares what holds each type with what should.
fn check(compiler: &str, file: &str, prelude: &str, cases: &[(&str, &str)]) {
    let mut words = compiler.split(' ');
    let (sandbox, Some(compiler)) = (Sandbox::default(), tool(words.next().unwrap())) else { return };
    let own_type = regex::Regex::new(r"\bT\b").unwrap();
    let mut source = format!("{prelude}\n");
    for (number, (_, code)) in cases.iter().enumerate() {
        let plain = || format!("typedef struct T {{ long a, b, c, d; }} T;\n{code}");
        let code = code.strip_prefix("= ").map_or_else(plain, str::to_owned);
        let user = match file.ends_with(".rs") {
            true => "#[unsafe(no_mangle)] extern \"Rust\" fn @use(_: &T) {}",
            false => "long @use(T *t) { return sizeof *t; }",
        };
        let code = format!("\n{code}\n{user}\n").replace('@', &format!("n{number}_"));
        source += &own_type.replace_all(&code, format!("T{number}"));
    }
    sandbox.write(file, source);
    sandbox.run(compiler, &words.chain(["-g", file, "-o", "cases.so"]).collect::<Vec<_>>());

    let program = Program::new(Arc::new(Image::open(sandbox.path("cases.so")).unwrap()));
    let (debug, project) = (program.debug().unwrap(), Project::current());
    let (code, mut faults) = (Code::new(&project, debug, None), Vec::new());
    for (number, (expected, text)) in cases.iter().enumerate() {
        let layout = debug.layout(debug.types_named(&format!("T{number}"))[0]).unwrap();
        let dependences = code.definition(&layout).unwrap_or_else(|why| panic!("{text}: {why}")).dependences;
        let holds = || dependences.iter().map(|it| &it.hold);
        let pinned =
            holds().filter_map(|it| if let Hold::First(count) = it { Some(*count.min(&4)) } else { None });
        let word = |hold: &Hold| match *hold {
            Hold::Size => Some("size".to_owned()),
            Hold::Before(a, b) => {
                Some(format!("{}<{}", layout.members[a].label(), layout.members[b].label()))
            }
            _ => None,
        };
        let words = Vec::from_iter(
            pinned.max().map(|it| format!("first {it}")).into_iter().chain(holds().filter_map(word)),
        );
        let found = if holds().any(|it| *it == Hold::Everything) { "all".into() } else { words.join(" ") };
        let reasons = Vec::from_iter(dependences.iter().map(ToString::to_string));
        faults.extend(
            (found != *expected)
                .then(|| format!("{text}\n  expected `{expected}`, found `{found}`: {reasons:?}")),
        );
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn in_c() {
    check("gcc -w -shared -fPIC", "cases.c", C_PRELUDE, C_CASES);
}

#[test]
fn in_cpp() {
    check("g++ -w -std=c++20 -shared -fPIC -femit-class-debug-always", "cases.cpp", CPP_PRELUDE, CPP_CASES);
}

#[test]
fn in_rust() {
    check("rustc --edition=2021 --crate-type=cdylib", "cases.rs", RUST_PRELUDE, RUST_CASES);
}
