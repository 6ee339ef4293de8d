FLAGS = -Isrc $(CPPFLAGS)
LIBS = -lm

program: $(call objects,$(OBJS:%.o=src/%.c))
	$(link)
