# A front for Meson. BUILD names the build folder, and MESON_FLAGS configures a new one.
BUILD ?= build
MESON_FLAGS ?=
SAMPLE = examples/spinner.perf.data.xz

.PHONY: all setup run test test-programs lint clean
MAKEFLAGS += --no-print-directory

all: $(BUILD)/build.ninja
	@ninja -C $(BUILD) >&2

$(BUILD)/build.ninja:
	@mkdir -p $(BUILD)
	@meson setup $(MESON_FLAGS) $(BUILD) >$(BUILD)/setup.log || \
		{ cat $(BUILD)/setup.log; scripts/packages check build; exit 1; }

setup:
	@scripts/packages install build test

run: setup
	@$(MAKE) all
	@$(BUILD)/schedwhy check || { \
		echo "Cannot watch this machine, so here is the bundled sample trace instead."; \
		$(BUILD)/schedwhy check $(SAMPLE); }

test-programs: all
	@ninja -C $(BUILD) test-programs >&2

# TESTS picks files by part of their path: make test TESTS=perf
test: setup
	@$(MAKE) test-programs
	@python3 -B tests/run.py --build $(BUILD) $(TESTS)

lint: test-programs
	@scripts/lint $(BUILD)

clean:
	rm -rf build build-*

include make/*.mk
