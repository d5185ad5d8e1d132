# make screenshots. The guest is for IPC, on a host that has no PMU.

.PHONY: screenshots
screenshots:
	$(Q)packaging/deps install build screenshots arm64 guest
	$(Q)$(MAKE) build/cgperf build/workloads/work build/arm64/cgperf
	$(Q)packaging/fetch busybox arm64 >/dev/null && packaging/fetch kernel arm64 6.1 >/dev/null
	$(Q)$(SUDO) env XDG_CACHE_HOME='$(XDG_CACHE_HOME)' packaging/screenshots/take
