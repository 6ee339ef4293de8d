FLAGS = -Isrc
LIBS = -lm

program: $(call objects,sum.c src/cJSON.c)
	$(link)
