# See docs/install.md.
PREFIX ?= /usr/local
MESON_INSTALL = meson install -C '$(BUILD)' --quiet --no-rebuild
# Meson would take a relative one from the build folder.
ABSOLUTE_DESTDIR = $(if $(filter-out /%,$(firstword $(DESTDIR))),$(CURDIR)/)$(DESTDIR)

.PHONY: configured-for-prefix install uninstall deb

configured-for-prefix: $(BUILD)/build.ninja
	@grep -qF '"$(PREFIX)/bin/schedwhy"' '$(BUILD)/meson-info/intro-installed.json' || \
		meson configure '$(BUILD)' --prefix '$(PREFIX)' >/dev/null
	@$(MAKE) all

# The log would be root's after sudo, and stop the next install by its owner.
install: configured-for-prefix
	DESTDIR='$(ABSOLUTE_DESTDIR)' $(MESON_INSTALL)
	@rm -f '$(BUILD)/meson-logs/install-log.txt'

uninstall: configured-for-prefix
	scripts/uninstall '$(DESTDIR)' $(MESON_INSTALL)
	@rm -f '$(BUILD)/meson-logs/install-log.txt'

# Built from a copy, since dpkg-buildpackage writes beside and into the source.
deb:
	@scripts/packages install build deb
	rm -rf '$(BUILD)/deb' && mkdir -p '$(BUILD)/deb/source'
	tar -c --exclude=./.git --exclude='./build' --exclude='./build-*' --exclude='./$(BUILD)' . | \
		tar -x -C '$(BUILD)/deb/source'
	cd '$(BUILD)/deb/source' && MAKEFLAGS= dpkg-buildpackage --build=binary --no-sign
	@rm -rf '$(BUILD)/deb/source' && ls '$(BUILD)'/deb/*.deb
