# Compiles for project.mk, which sets FLAGS, TEST_FLAGS and LIBS and says what to link; its first rule is the default.
# Every path is relative, so that a copy of the folder builds and tests its own sources.
objects = $(patsubst %,obj/%.o,$1)
# Code that only tests run is not optimised, since it takes longer to compile than to run.
test_objects = $(patsubst %,obj/test/%.o,$1)
compiler = $(if $(filter %.cc %.cc.o,$^),g++,gcc)
link = mkdir -p $(@D) && $(compiler) $^ -o $@ $(LIBS)

# What the recipe read from the program's own Makefiles.
-include upstream.mk
include project.mk

obj/%.o: %
	mkdir -p $(@D)
	$(compiler) -O2 -g -w -MMD -MP $(FLAGS) -c $< -o $@

obj/test/%.o: %
	mkdir -p $(@D)
	$(compiler) -w -MMD -MP $(FLAGS) $(TEST_FLAGS) -c $< -o $@

.SECONDARY:
.DELETE_ON_ERROR:
-include $(shell find . -path './obj/*.d')
