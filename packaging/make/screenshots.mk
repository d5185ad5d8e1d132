# make screenshots. The guest is for IPC, on a host that has no PMU.

.PHONY: screenshots
screenshots:
	$(Q)packaging/deps install build screenshots guest
	$(Q)$(MAKE) build/cgperf build/workloads/work build/simpmu/6.1/simpmu.ko
	$(Q)packaging/fetch busybox amd64 >/dev/null && packaging/fetch kernel amd64 6.1 >/dev/null
	$(Q)$(SUDO) env XDG_CACHE_HOME='$(XDG_CACHE_HOME)' packaging/screenshots/take
