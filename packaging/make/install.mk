# make install and uninstall [PREFIX=/usr/local] [DESTDIR=], make deb and make reference.

PREFIX ?= /usr/local
DEB_DIR ?= build
export PREFIX DESTDIR UNITDIR ZSHDIR

SHARED_FILES := $(addprefix build/share/,cgperf.1 cgperf.bash cgperf.zsh)
COMPLETION_PARTS := build/share/words.sh packaging/completion/common.sh
SOURCE_DATE = $(or $(SOURCE_DATE_EPOCH),$(shell git log -1 --format=%ct 2>/dev/null || date +%s))
# For other hosts: the static file of this architecture, and that for arm64 if it has ever been built.
STATIC_FILES := $(sort $(OUT)/static/cgperf $(wildcard build/arm64/static/cgperf))
arch_of = $(if $(filter build/arm64/%,$1),arm64,$(HOST_ARCH))

.PHONY: install uninstall deb reference
install: $(OUT)/cgperf $(SHARED_FILES) $(STATIC_FILES)
	$(Q)packaging/install add $< $(foreach file,$(STATIC_FILES),$(call arch_of,$(file))=$(file))

uninstall:
	$(Q)packaging/install remove

deb: build/cgperf $(SHARED_FILES)
	$(if $(filter-out build build/$(HOST_ARCH),$(OUT)),$(error a package is built on its own \
		architecture; leave ARCH out, or use `make ARCH=$(ARCH) static`))
	$(Q)packaging/deps check deb
	$(Q)SOURCE_DATE_EPOCH=$(SOURCE_DATE) packaging/deb $(VERSION) '$(DEB_DIR)'

reference: build/share/reference.md
	$(Q)cmp -s $< docs/reference/manual.md || cp $< docs/reference/manual.md

# Built before the tests start, so that they belong to the user rather than to root.
test-needs: $(if $(filter cli cli/% live live/%,$(or $(ONLY:tests/%=%),cli)),build/cgperf $(SHARED_FILES) \
	$(STATIC_FILES))

build/tools/reference: build/obj/packaging/manual/reference.o build/libcgperf.a
	$(call step,LINK) $(CC) $(LINK_FLAGS) $(LDFLAGS) $^ $(LIBS) -o $@

build/tools/words: build/obj/packaging/completion/words.o build/libcgperf.a
	$(call step,LINK) $(CC) $(LINK_FLAGS) $(LDFLAGS) -Wl,--wrap=hint_offer $^ $(LIBS) -o $@

build/share/reference.md: build/tools/reference docs/reference/manual.md
	$(call step,GEN) $< <docs/reference/manual.md >$@

build/share/cgperf.1: packaging/manual/man.awk build/share/reference.md Makefile
	$(call step,GEN) awk -v version=$(VERSION) -v date=$$(date -u -d @$(SOURCE_DATE) +%F) \
		-f $< build/share/reference.md >$@

build/share/words.sh: build/tools/words
	$(call step,GEN) $< >$@

build/share/cgperf.bash: $(COMPLETION_PARTS) packaging/completion/cgperf.bash
	$(call step,GEN) cat $^ >$@

build/share/cgperf.zsh: $(COMPLETION_PARTS) packaging/completion/cgperf.zsh
	$(call step,GEN) echo '#compdef cgperf' | cat - $^ >$@
