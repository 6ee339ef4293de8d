FLAGS = -Isrc/lib -DHAVE_USELOCALE -DHAVE_NEWLOCALE -DHAVE_FREELOCALE

program: $(call objects,sum.c $(wildcard src/lib/*.c))
	$(link)
