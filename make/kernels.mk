# Runs the live tests under QEMU: make test-kernels KERNELS="5.10 6.12-rt" TESTS=live/test_count
KERNELS ?= 5.10 6.1 6.12 6.12-rt newest

.PHONY: test-kernels
test-kernels: test-programs
	@failed=; for kernel in $(KERNELS); do \
		echo "Linux $$kernel"; \
		tests/guest/run --kernel $$kernel --timeout 3600 tests/guest/suite $(BUILD) $(TESTS) || \
			failed="$$failed $$kernel"; \
	done; \
	test -z "$$failed" || { echo "failed on:$$failed"; exit 1; }
