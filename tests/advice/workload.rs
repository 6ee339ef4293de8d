//! Makes a C or C++ program that uses given members of given types.

use fieldprof_test_support::{Sandbox, tool};

/// Each loop runs for a fixed CPU time, so that it gets its samples however busy the machine is.
const FRAME: &str = r#"
#include <stdlib.h>
#include <string.h>
#include <time.h>
enum { OBJECTS = 1 << 14 };
#define LOOP(name, type, index, ...) \
    __attribute__((noinline)) long name(type *all) { \
        long sum = 0; \
        for (unsigned long i = 0; i < OBJECTS; i++) { type *o = &all[index]; __VA_ARGS__; } \
        return sum; \
    }
#define ANY (i * i * 0x9e3779b97f4a7c15ul >> 50)
#define RUN(name, type, start) { \
    char *pool = (char *)memset(aligned_alloc(128, OBJECTS * sizeof(type) + 128), 1, OBJECTS * sizeof(type) + 128); \
    for (clock_t end = clock() + CLOCKS_PER_SEC / 25; clock() < end;) total += name((type *)(pool + start)); \
    free(pool); }
volatile long total;
"#;

/// A loop over an array of a type. `body` sees the object as `o`, and may add to `sum`.
#[derive(Clone)]
pub struct Loop {
    pub ty: String,
    pub body: String,
    /// How far into a cache line the array starts.
    pub start: u32,
    pub is_in_order: bool,
}

impl Loop {
    pub fn new(ty: &str, body: &str) -> Self {
        Self { ty: ty.to_owned(), body: body.to_owned(), start: 0, is_in_order: false }
    }
}

/// Builds `program` from the declarations and loops, and records it. `compiler` may have options.
pub fn recorded(compiler: &str, declarations: &str, loops: &[Loop]) -> Option<Sandbox> {
    let mut source = format!("{FRAME}{declarations}\n");
    let mut main = String::new();
    for (number, Loop { ty, body, start, is_in_order }) in loops.iter().enumerate() {
        source += &format!("LOOP(use{number}, {ty}, {}, {body})\n", if *is_in_order { "i" } else { "ANY" });
        main += &format!("RUN(use{number}, {ty}, {start})\n");
    }
    let sandbox = Sandbox::default();
    sandbox.write("program.c", format!("{source}int main(void) {{\n{main}}}\n"));
    let mut words = compiler.split(' ');
    let compiler = tool(words.next()?)?;
    sandbox
        .run(compiler, &words.chain(["-O2", "-g", "-w", "program.c", "-o", "program"]).collect::<Vec<_>>());
    crate::record(&sandbox, &["./program"])?;
    Some(sandbox)
}
