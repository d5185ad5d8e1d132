# make lint [FILES='a.c b.h']. A stamp under build/lint/ spares each file that has not changed.

LINT_ROOTS := $(wildcard src bpf tests packaging bench .ci)
ALL_FILES = $(shell find $(LINT_ROOTS) -type f -not -path '*/corpus/*' -not -path '*/fixtures/*')
LINTED := $(if $(filter lint,$(MAKECMDGOALS)),$(or $(FILES:./%=%),$(ALL_FILES)))
LINTED_C := $(filter %.c %.h %.cc,$(LINTED))
LINTED_BPF := $(filter %.bpf.c,$(LINTED_C))
# Only the kernel's own makefiles can compile the simulated PMU.
LINTED_HOST := $(filter-out $(LINTED_BPF) tests/guest/simpmu/%,$(filter %.c,$(LINTED_C)))
LINTED_SCRIPTS := $(filter %.sh %.bash,$(LINTED)) \
	$(if $(LINTED),$(shell awk 'FNR == 1 && /^.!.*[\/ ](ba)?sh$$/ { print FILENAME } { nextfile }' $(LINTED)))

# A smaller budget of paths than the analyser's default keeps a full run to a couple of minutes.
TIDY := clang-tidy --quiet --extra-arg=-fno-caret-diagnostics \
	$(addprefix --extra-arg=,-Xclang -analyzer-config -Xclang max-nodes=40000)
LINT_RULES := .clang-tidy packaging/make/lint.mk $(RULES)

.PHONY: lint lint-format lint-layers lint-scripts
lint: lint-format lint-layers lint-scripts $(patsubst %,build/lint/%.ok,$(LINTED_HOST) $(LINTED_BPF))

lint-format: | build/deps/lint.ok
	$(Q)$(if $(LINTED_C),clang-format --dry-run -Werror $(LINTED_C),:)

lint-layers: | build/deps/lint.ok
	$(Q)packaging/check-layers $(filter src/% bpf/%,$(LINTED_C))

lint-scripts: | build/deps/lint.ok
	$(Q)$(if $(strip $(LINTED_SCRIPTS)),shellcheck -x $(sort $(LINTED_SCRIPTS)),:)

build/lint/src/backend/pmu/perf_fd.c.ok: private INTERNAL_FLAGS := $(call libperf_internal,$(HOST_ARCH))

# Compiled with optimisation, without which gcc misses many of its warnings.
$(LINTED_HOST:%=build/lint/%.ok): build/lint/%.ok: % $(LINT_RULES) | $(GENERATED) build/deps/lint.ok
	$(call step,LINT) $(CCACHE) $(CC) $(SOURCE_FLAGS) $(INTERNAL_FLAGS) $(HARDENING) -O2 -Werror \
		-MD -MP -MT $@ -MF $(@:.ok=.d) -c $< -o $(@:.ok=.o)
	$(Q)$(TIDY) $< -- $(SOURCE_FLAGS) $(INTERNAL_FLAGS) && touch $@

$(LINTED_BPF:%=build/lint/%.ok): build/lint/%.ok: % $(LINT_RULES) | build/deps/build.ok build/deps/lint.ok
	$(call step,LINT) $(CLANG) $(BPF_FLAGS) -Werror -fsyntax-only -MMD -MP -MT $@ -MF $(@:.ok=.d) $<
	$(Q)$(TIDY) $< -- $(BPF_FLAGS) && touch $@
