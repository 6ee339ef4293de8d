FLAGS = -DNDEBUG
sources := $(shell ls src/src/*.cc | grep -v -E 'test|bench|win32|browse|\.in\.')
tests := $(filter-out %/includes_normalize_test.cc %/msvc_helper_test.cc,$(wildcard src/src/*_test.cc))

program: $(call objects,$(sources))
	$(link)

obj/ninja_test: $(call objects,$(filter-out %/ninja.cc,$(sources))) $(call test_objects,$(tests) src/src/test.cc)
	$(link)
