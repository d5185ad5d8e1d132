# Compiles cgperf. Each variant (plain, static, arm64, sanitized) has a directory under build/.

SOURCE_DIRS := $(shell find src -type d 2>/dev/null)
SOURCES := $(sort $(wildcard $(SOURCE_DIRS:=/*.c)))
LIBRARY_SOURCES := $(filter-out src/main.c,$(SOURCES))
BPF_OBJECTS := $(patsubst bpf/%.bpf.c,build/bpf/%.o,$(wildcard bpf/*.bpf.c))
SKELETONS := $(BPF_OBJECTS:build/bpf/%.o=build/gen/%.skel.h)
RULES := Makefile packaging/make/build.mk

CLANG ?= clang
BPFTOOL ?= bpftool
ARM64_PREFIX ?= aarch64-linux-gnu-
CCACHE := $(shell command -v ccache)

CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2
HARDENING := -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2 -fstack-protector-strong \
	-fstack-clash-protection -fPIE
SANITIZERS := -O1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer \
	-U_FORTIFY_SOURCE
COMMON_FLAGS := -std=gnu11 -D_GNU_SOURCE -fdebug-prefix-map=$(CURDIR)=.
SOURCE_FLAGS = $(COMMON_FLAGS) -Isrc -Ibpf -isystem build/gen $(LIBPERF_PUBLIC) \
	-DNCURSES_WIDECHAR=1 -DCGPERF_VERSION='"$(VERSION)"' $(WARNINGS)
BPF_FLAGS = -target bpf -mcpu=v3 -std=gnu11 -O2 -g -Ibpf -Wall -Wextra -Wno-unused-parameter \
	-idirafter /usr/include/$(shell $(CC) -print-multiarch) -fdebug-prefix-map=$(CURDIR)=.
LINK_FLAGS := -Wl,-z,relro,-z,now,--as-needed
LIBS = -pthread $(LIBPERF_LIBS) -lncursesw -ltinfo -lbpf -lcgroup -lpfm -levent_extra -levent_core \
	-ljansson -ldw -lelf -llzma -lzstd -lz -liberty -lm
STATIC_LIBS := -lz -llzma -lbz2
# libcgroup 3 can start a systemd scope, which cgperf never asks of it. Defining those two functions
# keeps their file, and with it libsystemd, out of a static link.
STATIC_FLAGS := -static -s \
	-Wl,--defsym=cgroup_create_scope=abort,--defsym=cgroup_set_default_scope_opts=abort

$(patsubst %,build/deps/%.ok,build arm64 lint fuzz): build/deps/%.ok: packaging/deps
	$(Q)packaging/deps check $* && mkdir -p $(@D) && touch $@

# libperf. Its internal headers need the kernel's tools/include, which shadows system headers, so
# only libperf itself and the one file that reaches for an event's fd are given that path.

ifeq ($(shell packaging/libperf installed && echo yes),yes)
LIBPERF_LIBS := -lperf
else
LIBPERF_STAMP := build/libperf/stamp
LIBPERF_OBJECTS := $(patsubst %,libperf/%.o,zalloc \
	$(addprefix perf/,core cpumap evlist evsel lib mmap threadmap xyarray) \
	api/debug api/fd/array api/fs/fs)
LIBPERF_PUBLIC := -isystem build/libperf/lib/perf/include
libperf_internal = $(addprefix -isystem build/libperf/, \
	lib include arch/$(1:amd64=x86)/include arch/$(1:amd64=x86)/include/uapi include/uapi)
endif

build/libperf/stamp: packaging/libperf | build/deps/build.ok
	$(call step,UNPACK) packaging/libperf unpack $(@D) && touch $@

# BPF. The objects hold nothing of the host's architecture, so every variant embeds the same ones.

$(BPF_OBJECTS): build/bpf/%.o: bpf/%.bpf.c $(RULES) | build/deps/build.ok
	$(call step,BPF) $(CLANG) $(BPF_FLAGS) -MMD -MP -c $< -o $@

# Linking drops the DWARF and keeps the BTF.
$(SKELETONS): build/gen/%.skel.h: build/bpf/%.o
	$(call step,SKEL) $(BPFTOOL) gen object $<.linked $< && \
		$(BPFTOOL) gen skeleton $<.linked name $*_bpf >$@

# A terminal description, in the form that ncurses takes from TERMINFO, as a C string.
build/gen/terminfo.inc: | build/deps/build.ok
	$(call step,GEN) infocmp -0 -q -Q2 -x xterm | sed -n 's/^b64:.*/"&"/p' >$@ && test -s $@

GENERATED := build/deps/build.ok build/gen/terminfo.inc $(SKELETONS) $(LIBPERF_STAMP)

# arm64

SYSROOT := $(CACHE)/sysroot-arm64
ARM64_CC := $(ARM64_PREFIX)gcc --sysroot=$(SYSROOT)
ARM64_LIB_DIRS := $(SYSROOT)/usr/lib/aarch64-linux-gnu $(SYSROOT)/lib/aarch64-linux-gnu
ARM64_LINK_FLAGS := $(foreach dir,$(ARM64_LIB_DIRS),-L$(dir) -Wl,-rpath-link,$(dir))

build/arm64/sysroot.ok: packaging/fetch | build/deps/arm64.ok
	$(call step,FETCH) packaging/fetch sysroot >/dev/null && touch $@

# $(call objects,DIRECTORY,COMPILER,FLAGS,ARCH,PREREQUISITES) gives the rules for DIRECTORY/obj/
# and for DIRECTORY/libcgperf.a, which holds everything but main. The archive depends on the
# source directories so that a file that is removed leaves it.
define objects
.PRECIOUS: $1/obj/%.o
$1/obj/%.o: %.c $(RULES) | $(GENERATED) $5
	$$(call step,CC) $(CCACHE) $2 $$(SOURCE_FLAGS) $$(INTERNAL_FLAGS) $(HARDENING) \
		$$(CPPFLAGS) $$(CFLAGS) $3 -MD -MP -c $$< -o $$@

$1/obj/src/backend/pmu/perf_fd.o: private INTERNAL_FLAGS := $(call libperf_internal,$4)

$(addprefix $1/obj/,$(LIBPERF_OBJECTS)): $1/obj/libperf/%.o: $(LIBPERF_STAMP) $(RULES) | $5
	$$(call step,CC) $(CCACHE) $2 $(COMMON_FLAGS) $(LIBPERF_PUBLIC) $(call libperf_internal,$4) \
		-iquote build/libperf/lib/api $(HARDENING) $$(CFLAGS) -fno-strict-aliasing -w \
		-c build/libperf/lib/$$*.c -o $$@

$1/libcgperf.a: $(addprefix $1/obj/,$(LIBRARY_SOURCES:.c=.o) $(LIBPERF_OBJECTS)) $(SOURCE_DIRS)
	$$(call step,AR) rm -f $$@ && $$(AR) qcsT $$@ $$(filter %.o,$$^)

$1/libeu.a: $1/obj/packaging/eu_search.o
	$$(call step,AR) rm -f $$@ && $$(AR) qcsT $$@ $$^
endef

# $(call program,FILE,OBJECT_DIRECTORY,LINKER,EXTRA_LIBS)
define program
$1: $2/obj/src/main.o $2/libcgperf.a $(filter %.a,$4)
	$$(call step,LINK) $3 $(LINK_FLAGS) $$(LDFLAGS) $$< $2/libcgperf.a $$(LIBS) $4 -o $$@
endef

$(eval $(call objects,build,$(CC),,$(HOST_ARCH)))
$(eval $(call objects,build/asan,$(CC),$$(SANITIZERS),$(HOST_ARCH)))
$(eval $(call objects,build/arm64,$(ARM64_CC),,arm64,build/arm64/sysroot.ok))

$(eval $(call program,build/cgperf,build,$(CC) -pie))
$(eval $(call program,build/static/cgperf,build,$(CC) $$(STATIC_FLAGS),$(STATIC_LIBS) build/libeu.a))
$(eval $(call program,build/asan/cgperf,build/asan,$(CC) $$(SANITIZERS)))
$(eval $(call program,build/arm64/cgperf,build/arm64,$(ARM64_CC) $$(ARM64_LINK_FLAGS) -pie))
$(eval $(call program,build/arm64/static/cgperf,build/arm64, \
	$(ARM64_CC) $$(ARM64_LINK_FLAGS) $$(STATIC_FLAGS),$(STATIC_LIBS) build/arm64/libeu.a))

DEPENDENCY_FILES := $(shell find build -name '*.d' 2>/dev/null)
$(DEPENDENCY_FILES): ;
-include $(DEPENDENCY_FILES)
