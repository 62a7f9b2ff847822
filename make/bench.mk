# See docs/benchmarks.md.
BENCH_CACHE ?= $(BUILD)/bench
EFFORT ?= 1
PEERS_DIR ?= /opt/peers
PEER_PACKAGES = linux-perf,libbpf-tools,trace-cmd,perfetto,procps,util-linux,busybox

.PHONY: bench bench-peers

# Only the tables go to standard output.
bench: $(BUILD)/build.ninja
	@ninja -C $(BUILD) schedwhy tests/mixed tests/pingpong tests/simulate >&2
	@set -f; PEERS_DIR='$(PEERS_DIR)' python3 -B -m bench --build '$(BUILD)' \
		--cache '$(BENCH_CACHE)' --effort $(EFFORT) $(ONLY)

bench-peers:
	test -d '$(PEERS_DIR)/usr/bin' || \
		mmdebstrap --variant=apt --include=$(PEER_PACKAGES) sid '$(PEERS_DIR)'
