# The targets are described in docs/development/contributing.md; the rules are in packaging/make/.

VERSION := 0.1.0

HOST_ARCH := $(patsubst x86_64,amd64,$(patsubst aarch64,arm64,$(shell uname -m)))
ifneq ($(filter-out arm64 aarch64 $(HOST_ARCH) $(shell uname -m),$(ARCH)),)
$(error cannot build for ARCH=$(ARCH); leave it out, or use ARCH=arm64)
endif
OUT := $(if $(filter arm64 aarch64,$(ARCH)),build/arm64,build)

# Slow downloads and extractions are kept here, and shared by every checkout.
export XDG_CACHE_HOME := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)
CACHE := $(XDG_CACHE_HOME)/cgperf

# Debian keeps bpftool in /usr/sbin, which is not on a user's PATH.
export PATH := $(PATH):/usr/sbin:/sbin
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)

MAKEFLAGS += --no-builtin-rules --no-print-directory
ifeq ($(MAKELEVEL)$(filter clean,$(MAKECMDGOALS)),0)
MAKEFLAGS += -j$(shell nproc)
endif
.DELETE_ON_ERROR:

# $(call step,VERB) opens a recipe line: it announces the target and makes its directory.
Q := $(if $(V),,@)
step = $(Q)mkdir -p $(@D) && printf '  %-6s %s\n' $1 $@ &&

.PHONY: all static run deps clean
all: $(OUT)/cgperf

static: $(OUT)/static/cgperf

# A second make does the building, since what the first found on the system is out of date.
run:
	$(Q)packaging/deps install build
	$(Q)$(MAKE) build/cgperf
	$(Q)$(SUDO) build/cgperf $(ARGS)

deps:
	$(Q)packaging/deps install build $(if $(filter build/arm64,$(OUT)),arm64) $(FOR)

clean:
	rm -rf build

include packaging/make/build.mk
include $(filter-out packaging/make/build.mk,$(sort $(wildcard packaging/make/*.mk)))
