# make bench [ONLY='switch refresh'] [QUICK=1] [PUBLISH=1]. The method is in docs/performance.md.

BENCH_WORKLOADS := build/bench/crowd build/bench/pingpong
BENCH_SYNTHETIC := build/bench/recording build/bench/scale

.PHONY: bench bench-needs
bench:
	$(Q)packaging/deps install build bench
	$(Q)$(MAKE) bench-needs
	$(Q)perf=$$(tests/bench/build-perf) && $(SUDO) env PYTHONPATH=tests python3 -B -m bench \
		--perf "$$perf" $(if $(filter 1,$(QUICK)),--quick) \
		$(if $(filter 1,$(PUBLISH)),--publish) $(ONLY)

bench-needs: build/cgperf build/static/cgperf build/workloads/work build/bench/hook \
	build/bench/hook.bpf.o $(BENCH_WORKLOADS) $(BENCH_SYNTHETIC)
	@:

$(BENCH_WORKLOADS): build/bench/%: build/obj/tests/bench/%.o
	$(call step,LINK) $(CC) $(LINK_FLAGS) $^ -lbpf -o $@

$(BENCH_SYNTHETIC): build/bench/%: build/obj/tests/bench/%.o \
	build/obj/tests/unit/support/synthetic.o build/libcgperf.a
	$(call step,LINK) $(CC) $(LINK_FLAGS) $^ $(LIBS) -o $@

build/bench/hook: build/obj/tests/bench/hook.o
	$(call step,LINK) $(CC) $(LINK_FLAGS) $^ -lbpf -o $@

build/bench/hook.bpf.o: tests/bench/hook.bpf.c $(RULES) | build/deps/build.ok
	$(call step,BPF) $(CLANG) $(BPF_FLAGS) -MMD -MP -c $< -o $@
