# Cross-builds for arm64, then runs the file tests under qemu-user and the live ones in a guest.
ARM64 = build-arm64

.PHONY: arm64 test-arm64 test-arm64-files test-arm64-live
arm64:
	@scripts/packages install build test arm64
	@mkdir -p $(ARM64) && scripts/arm64 cross-file >$(ARM64)/cross.ini
	@$(MAKE) test-programs BUILD=$(ARM64) MESON_FLAGS='--werror --cross-file $(ARM64)/cross.ini'

test-arm64: test-arm64-files test-arm64-live

test-arm64-files: arm64
	@scripts/arm64 wrap $(ARM64)
	@python3 -B tests/run.py --build $(ARM64)/emulated $(or $(TESTS),unit/ command/) \
		--except test_manual --except test_install

test-arm64-live: arm64
	@tests/guest/run --arm64 --kernel 6.12 --timeout 3600 tests/guest/suite $(ARM64) $(TESTS)
