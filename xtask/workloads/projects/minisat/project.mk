FLAGS = -DNDEBUG -D__STDC_FORMAT_MACROS -D__STDC_LIMIT_MACROS -Isrc
LIBS = -lz

program: $(call objects,$(wildcard src/minisat/simp/*.cc src/minisat/utils/*.cc) src/minisat/core/Solver.cc)
	$(link)
