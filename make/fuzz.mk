# Fuzzes each parser in turn, or two at a time with -j2: make fuzz FUZZ_TARGETS=text FUZZ_SECONDS=60
FUZZ_TARGETS ?= perf tracedat perfetto text swy small
FUZZ_SECONDS ?= 600
FUZZ_BUILD = build-fuzz
FUZZ_FLAGS = -Dfuzzer=true -Doptimization=1 -Db_lundef=false \
	-Db_sanitize=address,undefined -Dc_args='-fsanitize=fuzzer-no-link -fno-sanitize-recover=all'

.PHONY: fuzz fuzzer

fuzz: $(FUZZ_TARGETS:%=fuzz-%)

fuzzer:
	@scripts/packages install build test libclang-rt-dev
	@CC=clang $(MAKE) BUILD=$(FUZZ_BUILD) MESON_FLAGS="$(FUZZ_FLAGS)" $(FUZZ_BUILD)/build.ninja
	@ninja -C $(FUZZ_BUILD) tests/fuzzer >&2
	@PYTHONPATH=tests python3 -B -m fuzz.seeds $(FUZZ_BUILD)/corpus

fuzz-%: fuzzer
	@tests/fuzz/run $(FUZZ_BUILD) $* $(FUZZ_SECONDS)
