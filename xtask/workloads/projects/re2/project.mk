FLAGS = -DNDEBUG -Isrc
LIBS = -pthread
library := $(call objects,$(wildcard src/re2/*.cc) src/util/rune.cc src/util/strutil.cc)
support := $(call test_objects,$(TESTOFILES:obj/%.o=src/%.cc) src/util/test.cc)

program: $(call objects,match.cc) $(library)
	$(link)

tests: $(TESTS:obj/test/%=obj/bin/%)

obj/bin/%: $(call test_objects,src/re2/testing/%.cc) $(support) $(library)
	$(link) -s
