# One function per workload: leave the program at $out/program, and name its arguments with run_with.

drivers=$here/drivers

build_lua() {
  debian_source lua5.4
  echo '#define DEB_HOST_MULTIARCH ""' >src/lua5.4-deb-multiarch.h
  gcc -O2 -g -DLUA_USE_POSIX $(ls src/*.c | grep -v luac.c) -o "$out/program" -lm
}

words() { # So many lines of words, drawn from so many different ones.
  awk -v lines="$1" -v kinds="$2" 'BEGIN { x = 1; for (i = 0; i < lines; i++) {
    for (j = 0; j < 8; j++) { x = x * 48271 % 2147483647; printf "w%x ", x % kinds }; print "" } }'
}

recipe_lua_graph() { # C: a walk through a large graph of tables
  build_lua
  run_with "$drivers/graph.lua" 400000
}

recipe_lua_small() { # C: the same walk through five tables
  build_lua
  run_with "$drivers/graph.lua" 5
}

recipe_sqlite() { # C: look-ups in a large index
  need tcl
  debian_source sqlite3
  ./configure
  make sqlite3.c shell.c
  gcc -O2 -g sqlite3.c shell.c -o "$out/program" -lm
  run_with :memory: ".read $drivers/index.sql"
}

recipe_bzip2() { # C: block sorting
  debian_source bzip2
  gcc -O2 -g -D_FILE_OFFSET_BITS=64 {blocksort,huffman,crctable,randtable,compress,decompress,bzlib,bzip2}.c -o "$out/program"
  words 300000 50000 >"$out/words"
  run_with -c words
}

recipe_mawk() { # C: counting words in a large table
  debian_source mawk
  ./configure CFLAGS='-O2 -g'
  make mawk
  cp mawk "$out/program"
  words 300000 400000 >"$out/words"
  run_with '{ for (i = 1; i <= NF; i++) seen[$i]++ } END { print length(seen) }' words
}

recipe_ninja() { # C++: planning a large build
  debian_source ninja-build
  local files=($(ls src/*.cc | grep -v -E 'test|bench|win32|browse|\.in\.'))
  g++ -O2 -g -DNDEBUG "${files[@]}" -o "$out/program"
  awk 'BEGIN { n = 100000; print "rule touch\n  command = true"
    for (i = 0; i < n; i++) { printf "build out/target%d: touch", i
      for (j = 1; j <= 6 && i; j++) printf " out/target%d", (i * i + j * 104729) % i; print "" } }' >"$out/build.ninja"
  run_with -n --quiet
}

recipe_re2() { # C++: matching short lines
  debian_source re2
  g++ -O2 -g -DNDEBUG -I. "$drivers/match.cc" re2/*.cc util/rune.cc util/strutil.cc -o "$out/program" -pthread
  run_with 700000
}

recipe_leveldb() { # C++: writes and reads in a large memtable
  debian_source leveldb
  local files=($(ls db/*.cc table/*.cc util/*.cc helpers/memenv/memenv.cc | grep -v -E '_test|testutil|windows|leveldbutil'))
  g++ -O2 -g -DNDEBUG -DLEVELDB_PLATFORM_POSIX -I. -Iinclude "$drivers/store.cc" "${files[@]}" -o "$out/program" -pthread
  run_with 500000
}

build_crate() {
  cargo build --release --locked --manifest-path "$here/crates/Cargo.toml" --target-dir "$corpus/.cargo" --bin "$1"
  cp "$corpus/.cargo/release/$1" "$out/program"
}

recipe_petgraph() { # Rust: shortest paths through large edges
  build_crate routes
  run_with 400000
}

recipe_serde_json() { # Rust: parsing a large document and looking up its keys
  build_crate catalogue
  run_with 300000
}

recipe_regex() { # Rust: matching short lines
  build_crate scanner
  run_with 1000000
}
