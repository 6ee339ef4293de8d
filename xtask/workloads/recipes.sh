# One function per workload. It runs in the workload's empty folder, and leaves there the sources, the inputs and
# a script `build` that makes `program`. It names the program's arguments with run_with.

from_debian() { # A source package as src/, with a folder of projects/ that builds and tests it.
  (debian_source "$1")
  mv "${1%/*}"-*/ src
  rm -rf "${1%/*}"_* src/.pc
  cp -r "$here"/projects/{make,"$2"}/. .
}

from_crate() {
  cp -r "$here"/projects/{cargo,"$1"}/. .
}

from_go_packages() { # A command's import path, and the Debian packages that hold its source.
  need golang-go "${@:2}"
  local import
  for import in $(GO111MODULE=off GOPATH=/usr/share/gocode go list -deps -f '{{if not .Standard}}{{.ImportPath}}{{end}}' "$1"); do
    mkdir -p "src/$import"
    find "/usr/share/gocode/src/$import/" -maxdepth 1 -type f -exec cp -t "src/$import" {} +
  done
  echo "$1" >package
  cp "$here"/projects/go/build .
}

upstream() { # Notes variables of the Makefile in a folder, for project.mk.
  local variable
  for variable in "${@:2}"; do
    make -s -C "$1" --eval "show: ; \$(info $variable = \$(strip \$($variable)))" show
  done >>upstream.mk
}

lua() {
  from_debian lua5.4 lua
  echo '#define DEB_HOST_MULTIARCH ""' >src/src/lua5.4-deb-multiarch.h
}

recipe_lua_graph() { # C: a walk through a large graph of tables
  lua
  run_with graph.lua 400000
}

recipe_lua_small() { # C: the same walk through five tables
  lua
  run_with graph.lua 5
}

recipe_sqlite() { # C: look-ups in a large index
  need tcl-dev zlib1g-dev
  from_debian sqlite3 sqlite
  (cd src && ./configure && make sqlite3.h keywordhash.h parse.c opcodes.c shell.c)
  upstream src LIBOBJS0 TESTSRC TESTFIXTURE_FLAGS
  sed -i "s|$PWD/src/|./|g" upstream.mk
  # The whole suite is large and takes long. Keep the tests of storage and of the main statements.
  # delete.test is left out since it fails for root, who can write to a read-only file.
  local kept='btree0.|cache|cachespill|pcache2?|pager[234]|pagesize|trans3?|savepoint|rollback|wal|vacuum|incrvacuum'
  kept+='|index[2-9]?|insert[2-5]?|delete[2-4]|update|select[1-8]|where[2-7]?|join[2-6]?|with1|expr|func|types|memdb'
  find src/test -type f -regextype egrep ! -name '*.tcl' ! -regex ".*/($kept)\.test" -delete
  rm -rf src/www
  run_with :memory: '.read index.sql'
}

recipe_bzip2() { # C: block sorting
  from_debian bzip2 bzip2
  words 300000 50000 >words
  run_with -c words
}

recipe_mawk() { # C: counting words in a large table
  from_debian mawk mawk
  (cd src && ./configure && make scancode.c)
  upstream src OBJS CPPFLAGS
  words 300000 400000 >words
  run_with '{ for (i = 1; i <= NF; i++) seen[$i]++ } END { print length(seen) }' words
}

recipe_diff() { # C: comparing two long files that differ in a few places
  from_debian diffutils diff
  # Debian patches a macro, and make would run autotools unless all files are equally old.
  find src -type f -exec touch -r src/configure {} +
  (cd src && ./configure --disable-nls --disable-dependency-tracking)
  local folder
  for folder in src/lib src/src; do
    make -C $folder --eval '.SECONDEXPANSION:' --eval 'generated: $$(BUILT_SOURCES)' generated
  done
  upstream src/lib libdiffutils_a_OBJECTS libdiffutils_a_LIBADD
  upstream src/src diff_SOURCES
  upstream src/tests TESTS XFAIL_TESTS VERSION
  records 3000000 >old
  # There are changes near both ends, since diff skips a common start and end.
  sed -e '10~299990s/$/ changed/' -e '150000~700000d' old >new
  run_with old new
  exits_with 1
}

recipe_redis() { # C: reading many keys of a large database
  need libjemalloc-dev
  from_debian redis redis
  (cd src/src && ./mkreleasehdr.sh)
  upstream src/src REDIS_SERVER_OBJ REDIS_CLI_OBJ
  upstream src/deps/lua/src CORE_O LIB_O
  upstream src/deps/hiredis OBJ
  rm -rf src/deps/jemalloc
  lookups 2000000 3000 >commands
  run_with commands
}

recipe_cjson() { # C: parsing a large document into a tree, and walking it
  from_debian cjson/bookworm cjson
  readings 200000 >readings.json
  run_with readings.json
}

recipe_libconfig() { # C: parsing a large configuration into a tree, and walking it
  from_debian libconfig libconfig
  settings 100000 >hosts.cfg
  run_with hosts.cfg
}

recipe_ninja() { # C++: planning a large build
  from_debian ninja-build ninja
  manifest 100000 >build.ninja
  run_with -n --quiet
}

recipe_re2() { # C++: matching short lines
  need unicode-data python3-six
  from_debian re2 re2
  # Debian's source leaves out the tables of character classes. Only the system's Python sees python3-six.
  PATH=/usr/bin:$PATH make -C src REBUILD_TABLES=1 re2/{perl_groups,unicode_casefold,unicode_groups}.cc
  upstream src TESTS TESTOFILES
  run_with 700000
}

recipe_leveldb() { # C++: writes and reads in a large memtable
  need libgtest-dev libgmock-dev libbenchmark-dev
  from_debian leveldb leveldb
  run_with 500000
}

recipe_minisat() { # C++: satisfying a large formula
  need zlib1g-dev
  from_debian minisat2 minisat
  formula 150000 450000 >formula.cnf
  run_with -verb=0 formula.cnf /dev/stdout
  exits_with 10
}

recipe_petgraph() { # Rust: shortest paths through large edges
  from_crate petgraph
  run_with 400000
}

recipe_serde_json() { # Rust: parsing a large document and looking up its keys
  from_crate serde_json
  run_with 300000
}

recipe_regex() { # Rust: matching short lines
  from_crate regex
  run_with 1000000
}

recipe_gojq() { # Go: looking up the keys of a large object
  from_go_packages github.com/itchyny/gojq/cmd/gojq golang-github-itchyny-gojq-dev
  dictionary 400000 >dictionary.json
  run_with '. as $all | reduce (range(3) as $round | .[] | .see[]) as $word (0; . + $all[$word].uses)' dictionary.json
}

recipe_gopher_lua() { # Go: a walk through a large graph of tables
  from_go_packages github.com/yuin/gopher-lua/cmd/glua golang-github-yuin-gopher-lua-dev
  cp "$here"/projects/lua/graph.lua .
  run_with graph.lua 100000
}
