FLAGS = -DLUA_USE_POSIX
LIBS = -lm

program: $(call objects,$(filter-out %/luac.c,$(wildcard src/src/*.c)))
	$(link)
