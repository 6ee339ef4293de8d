# Separate files rebuild in seconds, where the amalgamation takes over a minute.
FLAGS = -DNDEBUG -DSQLITE_CORE -Isrc -Isrc/src
LIBS = -lm
TEST_FLAGS = $(TESTFIXTURE_FLAGS) -DSQLITE_NO_SYNC=1 -DSQLITE_THREADSAFE=1 -I/usr/include/tcl
TEST_FLAGS += $(patsubst %,-Isrc/ext/%,fts3 async session userauth rtree)
library := $(wildcard $(LIBOBJS0:%.lo=src/src/%.c)) src/parse.c src/opcodes.c

program: $(call objects,src/shell.c $(library))
	$(link)

obj/testfixture: $(call test_objects,$(sort $(library) $(TESTSRC:./%=src/%) src/src/tclsqlite.c src/ext/misc/stmt.c))
	$(link) -ltcl -lz

obj/src/shell.c.o: FLAGS = -Isrc
