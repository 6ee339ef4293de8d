FLAGS = -Isrc/lib -Isrc/src
library := $(call objects,src/src/version.c) obj/gnulib.a

program: $(call objects,$(diff_SOURCES:%=src/src/%)) $(library)
	$(link)

obj/bin/%: $(call objects,src/src/%.c) $(library)
	$(link)

obj/gnulib.a: $(call objects,$(patsubst %.o,src/lib/%.c,$(sort $(libdiffutils_a_OBJECTS) $(libdiffutils_a_LIBADD))))
	ar rcsT $@ $^
