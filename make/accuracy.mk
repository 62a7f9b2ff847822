# See docs/accuracy.md. KERNEL names a guest to run in, and ACCURACY holds the driver's arguments.
# With random addresses, QEMU would translate the workload anew for each of its processes.
.PHONY: accuracy
accuracy: $(BUILD)/build.ninja
	@ninja -C $(BUILD) schedwhy tests/load >&2
	@$(if $(KERNEL),tests/guest/run --kernel $(KERNEL) --timeout 7200 setarch -R) \
		env PEERS_DIR='$(PEERS_DIR)' python3 -B -m bench.accuracy --build '$(BUILD)' $(ACCURACY)
