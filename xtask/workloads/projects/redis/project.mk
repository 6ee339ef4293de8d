FLAGS = -std=gnu11 -DREDIS_STATIC= -DUSE_JEMALLOC $(patsubst %,-Isrc/deps/%,hiredis linenoise lua/src hdr_histogram)
TEST_FLAGS = -DREDIS_TEST
LIBS = -rdynamic -ljemalloc -lm -pthread
server := $(REDIS_SERVER_OBJ:%.o=src/src/%.c)
bundled := $(patsubst %.o,src/deps/lua/src/%.c,$(CORE_O) $(LIB_O)) $(OBJ:%.o=src/deps/hiredis/%.c)
bundled := $(call objects,$(bundled) src/deps/hdr_histogram/hdr_histogram.c)

all: redis-server redis-cli

redis-server: $(call objects,$(server)) $(bundled)
	$(link)

redis-cli: $(call objects,$(REDIS_CLI_OBJ:%.o=src/src/%.c) $(OBJ:%.o=src/deps/hiredis/%.c) src/deps/linenoise/linenoise.c)
	$(link)

obj/unit-tests: $(call test_objects,$(server)) $(bundled)
	$(link)

obj/src/deps/hiredis/%: FLAGS = -std=c99
obj/src/deps/lua/%: FLAGS = -DLUA_ANSI -DENABLE_CJSON_GLOBAL -DREDIS_STATIC= -DLUA_USE_MKSTEMP
obj/src/deps/hdr_histogram/%: FLAGS = -DHDR_MALLOC_INCLUDE='"hdr_redis_malloc.h"'
