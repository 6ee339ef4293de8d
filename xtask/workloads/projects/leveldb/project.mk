FLAGS = -DNDEBUG -DLEVELDB_PLATFORM_POSIX -Isrc -Isrc/include
LIBS = -pthread
files := $(filter-out %_windows.cc %_windows_test.cc,$(wildcard $(patsubst %,src/%/*.cc,db table util issues helpers/memenv)))
library := $(call objects,$(filter-out %_test.cc %/testutil.cc %/leveldbutil.cc,$(files)))

program: $(call objects,store.cc) $(library)
	$(link)

tests: $(patsubst src/%.cc,obj/bin/%,$(filter %_test.cc,$(files))) obj/bin/db/c_test

obj/bin/%: $(call test_objects,src/%.cc src/util/testutil.cc) $(library)
	$(link) -s -lgmock -lgtest -lbenchmark

obj/bin/db/c_test: $(call test_objects,src/db/c_test.c) $(library)
	$(link) -s
