# make test [ONLY='unit/base/test_x live'] [SANITIZE=1] and make fuzz [ONLY=NAME] [FUZZ_SECONDS=N].

UNIT_TESTS := $(patsubst %.c,build/%,$(wildcard tests/unit/*/test_*.c))
UNIT_SUPPORT := $(patsubst %.c,build/asan/obj/%.o,$(wildcard tests/unit/support/*.c))
C_WORKLOADS := $(filter-out build/workloads/work, \
	$(patsubst tests/%.c,build/%,$(wildcard tests/workloads/*.c)))
CXX_WORKLOADS := $(patsubst tests/%.cc,build/%,$(wildcard tests/workloads/*.cc))
WORKLOADS := build/workloads/work $(C_WORKLOADS) $(CXX_WORKLOADS)
WORKLOAD_FLAGS := -O2 -g -fno-omit-frame-pointer -mno-omit-leaf-frame-pointer \
	-fno-optimize-sibling-calls -pthread -Wall -Wextra
SIMULATED_PMUS := $(patsubst %,build/simpmu/%/simpmu.ko,5.10 6.1 6.12)

TESTED_PROGRAM := $(if $(filter 1,$(SANITIZE)),build/asan/cgperf,build/cgperf)
# $(call suites,WORD) is the suites of that speed or kind, and $(call chosen,KIND) what is to run of them.
suites = $(shell awk '/^[a-z]/ && ($$2 == "$1" || $$3 == "$1") { print $$1 }' tests/suites)
CHOSEN := $(or $(patsubst %/,%,$(ONLY:tests/%=%)),$(call suites,quick))
chosen = $(filter $(foreach suite,$(call suites,$1),$(suite) $(suite)/%),$(CHOSEN))
CHOSEN_UNIT_TESTS := $(filter $(if $(filter unit,$(CHOSEN)),%,$(CHOSEN:%.c=%) $(CHOSEN:=/%)), \
	$(UNIT_TESTS:build/tests/%=%))

TEST_NEEDS := $(CHOSEN_UNIT_TESTS:%=build/tests/%) \
	$(if $(call chosen,host)$(call chosen,guest),$(TESTED_PROGRAM) $(WORKLOADS)) \
	$(if $(filter cli cli/test_pmu_events%,$(CHOSEN)),build/tools/metric_table pmu-events) \
	$(if $(filter screen screen/test_ssh% ssh ssh/%,$(CHOSEN)),$(dir $(TESTED_PROGRAM))static/cgperf) \
	$(if $(call chosen,guest),guest-needs) \
	$(if $(call chosen,machine),build/static/cgperf build/workloads/work machine-files)

.PHONY: test test-needs guest-needs guest-files machine-files pmu-events workloads fuzz
test:
	$(Q)packaging/deps install build test $(if $(call chosen,guest),arm64 guest) \
		$(if $(filter software%,$(CHOSEN)),software) $(if $(filter incidents%,$(CHOSEN)),software incidents) \
		$(if $(call chosen,machine),runtimes)
	$(Q)$(MAKE) test-needs
	$(Q)$(SUDO) env -u MAKEFLAGS -u MAKELEVEL CI='$(CI)' XDG_CACHE_HOME='$(XDG_CACHE_HOME)' \
		SEEDS='$(SEEDS)' FIRST_SEED='$(FIRST_SEED)' CGPERF_TEST_PROGRAM=$(TESTED_PROGRAM) tests/run $(CHOSEN)

test-needs: $(TEST_NEEDS)
	@:

guest-needs: build/cgperf build/static/cgperf build/arm64/cgperf build/arm64/static/cgperf \
	build/arm64/workloads/work build/arm64/workloads/callers guest-files $(SIMULATED_PMUS)

# Fetched before the tests start, so that the cache belongs to the user rather than to root.
guest-files:
	$(Q)for arch in arm64 amd64; do \
		packaging/fetch busybox $$arch && packaging/fetch kernel $$arch 6.1 && \
		packaging/fetch kernel $$arch 6.12 || exit; \
	done >/dev/null
	$(Q)packaging/fetch kernel amd64 debian13 >/dev/null
	$(Q)packaging/fetch block-modules >/dev/null

# --ssh looks for the static file beside the program.
build/asan/static/cgperf: build/static/cgperf
	$(call step,COPY) cp $< $@

machine-files:
	$(Q)packaging/fetch busybox amd64 >/dev/null && packaging/fetch runtimes >/dev/null

pmu-events:
	$(Q)packaging/fetch pmu-events >/dev/null

build/tools/metric_table: build/obj/tests/tools/metric_table.o build/libcgperf.a
	$(call step,LINK) $(CC) $(LINK_FLAGS) $(LDFLAGS) $^ $(LIBS) -o $@

# The kernel's makefiles write beside the source, and must not inherit this one's variables.
$(SIMULATED_PMUS): build/simpmu/%/simpmu.ko: $(wildcard tests/guest/simpmu/*)
	$(call step,MODULE) cp $^ $(@D) && headers=$$(packaging/fetch headers $*) && \
		env -i PATH="$$PATH" make -s -C $$headers/build M=$(abspath $(@D)) CC=gcc \
		CONFIG_DEBUG_INFO_BTF_MODULES= modules

workloads: $(WORKLOADS)

$(UNIT_TESTS): build/%: build/asan/obj/%.o $(UNIT_SUPPORT) build/asan/libcgperf.a
	$(call step,LINK) $(CC) $(SANITIZERS) $(LINK_FLAGS) $^ $(LIBS) -lcmocka -o $@

build/workloads/work: tests/workloads/work.c
	$(call step,CC) $(CC) $(COMMON_FLAGS) $(WORKLOAD_FLAGS) -static $< -o $@

build/arm64/workloads/%: tests/workloads/%.c | build/deps/arm64.ok
	$(call step,CC) $(ARM64_PREFIX)gcc $(COMMON_FLAGS) $(WORKLOAD_FLAGS) -static $< -o $@

build/workloads/callers build/arm64/workloads/callers: WORKLOAD_FLAGS += -fomit-frame-pointer
build/workloads/blocker: WORKLOAD_FLAGS += -fomit-frame-pointer
build/arm64/workloads/callers: WORKLOAD_FLAGS += -mbranch-protection=pac-ret

$(C_WORKLOADS): build/%: tests/%.c
	$(call step,CC) $(CC) $(COMMON_FLAGS) $(WORKLOAD_FLAGS) $< -o $@

$(CXX_WORKLOADS): build/%: tests/%.cc
	$(call step,CXX) $(CXX) $(WORKLOAD_FLAGS) $< -o $@

FUZZ_SECONDS ?= 30
FUZZERS := $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ_RUNS := $(FUZZERS:%=fuzz-%)

$(eval $(call objects,build/fuzz,$(CLANG),$$(SANITIZERS) -fsanitize=fuzzer-no-link,$(HOST_ARCH), \
	build/deps/fuzz.ok))

.PHONY: $(FUZZ_RUNS)
fuzz: $(if $(ONLY),$(addprefix fuzz-,$(ONLY:fuzz_%=%)),$(FUZZ_RUNS))

$(FUZZERS:%=build/fuzz/fuzz_%): build/fuzz/%: build/fuzz/obj/tests/fuzz/%.o build/fuzz/libcgperf.a
	$(call step,LINK) $(CLANG) $(SANITIZERS) -fsanitize=fuzzer $(LINK_FLAGS) $^ $(LIBS) -o $@

# libFuzzer writes to the first corpus only.
$(FUZZ_RUNS): fuzz-%: build/fuzz/fuzz_%
	$(Q)mkdir -p build/fuzz/corpus/$* build/fuzz/tmp
	$(Q)TMPDIR=$(CURDIR)/build/fuzz/tmp $< -max_total_time=$(FUZZ_SECONDS) -timeout=10 \
		-artifact_prefix=build/fuzz/$*- build/fuzz/corpus/$* \
		$(wildcard tests/fuzz/corpus/$* tests/fuzz/corpus/fuzz_$*) >$<.log 2>&1 || \
		{ tail -n 60 $<.log; exit 1; }
	$(Q)echo "fuzz_$*: $$(grep '^Done' $<.log)"
