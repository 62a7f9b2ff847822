# A front for Meson. BUILD names the build folder, and MESON_FLAGS configures a new one.
BUILD ?= build
MESON_FLAGS ?=

.PHONY: all configure test test-programs clean FORCE

all: $(BUILD)/build.ninja
	@ninja -C $(BUILD)

$(BUILD)/build.ninja: $(BUILD)/files
	@meson setup $(if $(wildcard $@),--reconfigure) $(MESON_FLAGS) $(BUILD) >$(BUILD)/setup.log || \
		{ cat $(BUILD)/setup.log; exit 1; }

$(BUILD)/files: FORCE
	@mkdir -p $(BUILD)
	@find src tests -name '*.c' -o -path '*/assets/*' | sort >$@.new
	@cmp -s $@.new $@ && rm $@.new || mv $@.new $@

test-programs: all
	@ninja -C $(BUILD) test-programs

# TESTS picks files by part of their path: make test TESTS=perf
test: test-programs
	@python3 tests/run.py --build $(BUILD) $(TESTS)

clean:
	rm -rf build build-*

-include $(wildcard make/*.mk)
