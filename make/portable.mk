# The build that only reads files, against musl: it proves that they need no more than portable C.
PORTABLE = build-portable

.PHONY: test-portable
test-portable:
	@scripts/packages install build test musl-tools
	@scripts/musl-libraries $(PORTABLE)/libraries
	@CC=musl-gcc PKG_CONFIG_LIBDIR='$(CURDIR)/$(PORTABLE)/libraries' $(MAKE) BUILD=$(PORTABLE) \
		MESON_FLAGS='--werror --buildtype=plain -Dauto_features=disabled' $(PORTABLE)/build.ninja
	@ninja -C $(PORTABLE) schedwhy tests/events tests/simulate >&2
	@python3 -B tests/run.py --build $(PORTABLE) command/ $(addprefix --except ,$(NOT_PORTABLE))
	@cd tests && SCHEDWHY_BUILD='$(CURDIR)/$(PORTABLE)' python3 -B -m unittest portable.left_out
NOT_PORTABLE = test_serve test_top test_manual test_install test_export test_endings
