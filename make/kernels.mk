# Runs the live tests under QEMU: make test-kernels KERNELS="5.10 6.12-rt" TESTS=live/test_count
KERNELS ?= 5.10 6.1 6.12 6.12-rt newest

.PHONY: test-kernels
test-kernels: test-programs
	@failed=; for kernel in $(KERNELS); do \
		echo "Linux $$kernel"; \
		tests/guest/run --kernel $$kernel python3 tests/run.py --build $(BUILD) \
			$(or $(TESTS),live/) || failed="$$failed $$kernel"; \
	done; \
	test -z "$$failed" || { echo "failed on:$$failed"; exit 1; }
