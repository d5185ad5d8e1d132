#include "sample/warnings.h"

#include "sample/sample.h"

/* Where several could explain one thing, the first is given. `make reference` lists them all. */
const struct warning_info warning_table[] = {
	/* What the host, the privilege or the backend does not allow. */
	{ "no_waits", WARNING_LACK | WARNING_NO_WAITS,
	  "Waits for a CPU cannot be measured here. The message says why.", NULL },
	{ "no_privilege", WARNING_LACK | WARNING_NO_EVENTS | WARNING_NO_WAITS,
	  "cgperf may not open counters, so it shows only CPU use, from cgroup files.",
	  "Run it with sudo." },
	{ "no_counters", WARNING_LACK | WARNING_NO_EVENTS,
	  "The files backend was chosen, and it gives only CPU use.",
	  "Leave out --backend files." },
	{ "no_pmu", WARNING_LACK | WARNING_PUBLIC | WARNING_NO_EVENTS,
	  "The host has no usable hardware counters, so there is no IPC.",
	  "Run cgperf doctor to see why." },
	{ "no_turns", WARNING_LACK | WARNING_NO_EVENTS,
	  "Some columns need events to take turns, which only the bpf backend does.",
	  "Use the bpf backend." },
	{ "no_cache_events", WARNING_LACK | WARNING_PUBLIC | WARNING_NO_EVENTS,
	  "Cache events are missing or do not fit, so MISS% or MPKI is absent.", NULL },
	{ "partial_events", WARNING_PUBLIC,
	  "An event exists on only some core types. It is absent for whatever ran on the others.",
	  "Choose cores of one type with -C." },
	{ "mediated_pmu", 0,
	  "KVM lends the counters to guests. A virtual machine's counts cover only its time in the host.",
	  NULL },
	{ "no_host_root", WARNING_LACK,
	  "cgperf runs in a container, where it cannot read the files that name the others.",
	  "Mount the host's / and give it to --host-root." },

	/* Counts that cover part of the time, or cannot be trusted. */
	{ "counters_taken", WARNING_NO_EVENTS,
	  "Counters were off for some of the time. Another program held them, or there were too few for nested cgroups.",
	  "Stop the other program. cgperf tries again at every refresh." },
	{ "counters_reduced", WARNING_NO_EVENTS,
	  "Another program holds some counters, so fewer events are counted at once.",
	  "Stop the other program. cgperf tries again at every refresh." },
	{ "counter_stuck", WARNING_NO_EVENTS,
	  "An event opened but stays at zero, so it is left out.", "Choose another with -e." },
	{ "counters_implausible", WARNING_NO_EVENTS,
	  "A CPU's counters barely move or jump. Its hardware counts are left out until they are plausible again.",
	  NULL },
	{ "backend_fallback", WARNING_NO_EVENTS | WARNING_NO_WAITS,
	  "A better backend could not start. The message says why.",
	  "Run cgperf doctor to see what it needs." },
	{ "counters_failed", 0, "A CPU's counters could not be opened. The message says why.",
	  NULL },
	{ "event_turns", 0,
	  "The events do not fit at once and take turns, so each covers part of the time.",
	  "Ask for fewer columns or events." },
	{ "cost_limited", 0, "Counters are read only part of the time, to stay under --max-cost.",
	  "Raise --max-cost to count all of it." },
	{ "max_cost_ignored", 0,
	  "--max-cost has no effect, because the counters are another cgperf's or the backend is cgroup-fd.",
	  "Add --no-share, or use the bpf backend." },
	{ "high_cost", 0, "cgperf itself uses a noticeable share of the host.",
	  "Follow the advice in the message." },
	{ "mixed_modes", 0,
	  "The two events of a ratio count different modes, such as user and kernel, so the ratio misleads.",
	  "Give both the same modifiers." },
	{ "cpu_hotplug", 0,
	  "CPUs went offline or came online, and this interval lacks some of their counts.", NULL },
	{ "cgroup_events_inert", 0, "The kernel counts nothing by cgroup on this tree.",
	  "Enable any controller in the root's cgroup.subtree_control." },
	{ "late_waits", 0,
	  "Waits that were already under way could not be found. They count when they end.", NULL },

	/* Time that is not in the cgroup that used it. */
	{ "partial_tree", WARNING_OF_TREE,
	  "cgperf runs in a cgroup namespace. The rest of the host is unattributed.",
	  "Run it in the host's cgroup namespace." },
	{ "depth_limited", WARNING_OF_TREE,
	  "File descriptors do not last for every level. Deeper cgroups count in their ancestors.",
	  "Use the bpf backend, or fewer CPUs or events." },
	{ "unreadable_cgroups", WARNING_OF_TREE,
	  "The files of some cgroups cannot be read. Their time is in their parents.",
	  "Run it with sudo." },
	{ "unwatched_cgroups", 0,
	  "Events could not be opened for some cgroups, which count in their parents. The message says why.",
	  NULL },
	{ "late_cgroups", 0,
	  "New cgroups counted in their parents until the refresh that found them.",
	  "Use the bpf backend." },
	{ "unattributed", 0, "Some CPU time ran in cgroups that could not be named.", NULL },
	{ "lost_changes", 0,
	  "Some changes to the tree were missed, and the time of those cgroups is unattributed.",
	  NULL },
	{ "table_full", 0,
	  "Too many cgroups ran while cgperf was held up. The excess is unattributed, or lacks its waits.",
	  NULL },
	{ "budget_incomplete", 0,
	  "Threads came or went faster than cgperf could make room. Budgets lack some of their time.",
	  NULL },
	{ "unseen_switches", 0,
	  "The kernel ran no hook at some switches. The counts around them are unattributed.",
	  "If that is too much, use --backend cgroup-fd." },

	/* Profiles. */
	{ "no_profile", WARNING_LACK | WARNING_OF_STACKS,
	  "Call stacks cannot be sampled. The message says why.", NULL },
	{ "profile_fallback", WARNING_OF_STACKS,
	  "No counter was free for cycles, so cpu-clock is sampled.", NULL },
	{ "profile_partial", WARNING_OF_STACKS,
	  "Some CPU was not sampled all the time, so its work is under-counted.", NULL },
	{ "profile_throttled", WARNING_OF_STACKS,
	  "The kernel paused sampling, so the busiest code is under-counted.",
	  "Raise kernel.perf_event_max_sample_rate." },
	{ "profile_estimated", WARNING_OF_STACKS,
	  "Threads blocked too often for every stack to be taken, so the time of short waits is estimated from a random share of them.",
	  NULL },
	{ "profile_incomplete", WARNING_OF_STACKS,
	  "There was no room to follow some threads, so their time off the CPU is missing.", NULL },
	{ "profile_unfinished", WARNING_OF_STACKS,
	  "The wait for the last names was interrupted or took too long.", NULL },
	{ "no_kernel_symbols", WARNING_LACK | WARNING_OF_STACKS,
	  "Kernel functions have no names, because /proc/kallsyms hides its addresses or cannot be read.",
	  "Run as root, with kernel.kptr_restrict below 2." },
	{ "unreadable_symbols", WARNING_OF_STACKS,
	  "The symbols of some files could not be read. The message names one, and says why.",
	  NULL },
	{ "callers_missing", WARNING_OF_STACKS,
	  "Some stacks could not be unwound, so their callers come from frame pointers alone. The message says why.",
	  NULL },
	{ "no_jit_names", WARNING_OF_STACKS,
	  "The functions of a Java, Node, Python or .NET program have no names.",
	  "Use the command or flag in the message." },

	/* Sharing and serving. */
	{ "not_shared", 0,
	  "This cgperf counts alone, and not with the others on the host. The message says why.",
	  NULL },
	{ "own_cgroup_only", 0,
	  "The collector shows a user only the cgroup that their cgperf runs in.",
	  "Run as root to see the whole host." },
	{ "stacks_refused", 0, "The collector does not share call stacks with users.",
	  "Run as root." },
	{ "stacks_busy", 0, "Another cgperf is sampling stacks with a different event.",
	  "Wait for it, or add --no-share." },
	{ "not_recording", 0, "cgperf serve cannot write its recording, and keeps trying.",
	  "See its log for the cause." },

	/* Recordings. */
	{ "subtree_only", 0,
	  "Only one subtree was recorded. What ran beside it is added up in one row.", NULL },
	{ "cgroup_remade", 0,
	  "The cgroup was made several times in the span, and the total is that of the last.",
	  "Name its parent to see them all." },
	{ "recording_cut", WARNING_OF_FILE,
	  "The recording breaks off or is still being written. Every whole sample was read.",
	  NULL },
	{ "recording_damaged", WARNING_OF_FILE,
	  "Part of the recording is unreadable. The samples up to the next key frame are left out.",
	  NULL },
	{ "recording_gap", WARNING_OF_FILE,
	  "Time is missing before this report. The host was suspended, its clock was set forward, or lines or files were left out.",
	  NULL },
	{ "recording_out_of_order", WARNING_OF_FILE,
	  "Time goes back here. The clock was set back, or files were joined out of order.", NULL },
	{ "recording_overlap", WARNING_OF_FILE,
	  "Samples of the same boot have already covered this time, so a total counts it twice.",
	  "Replay the joined files one by one." },

	/* Comparisons. */
	{ "hosts_differ", 0, "The two sides of a diff are from different hosts or CPU models.",
	  NULL },
	{ "events_differ", 0,
	  "The two sides counted different events. A change is given only where both counted the same.",
	  NULL },
	{ "trees_differ", 0, "The two sides are of different cgroup hierarchies.", NULL },
	{ "cpus_differ", 0, "The two sides counted different numbers of CPUs.", NULL },
	{ "subtrees_differ", 0, "The two sides recorded different subtrees.", NULL },
};
const size_t warning_count = ARRAY_SIZE(warning_table);

static struct warning_info find_info(const struct warning *warning)
{
	for (size_t i = 0; i < warning_count; i++)
		if (!strcmp(warning_table[i].code, warning->code))
			return warning_table[i];
	return (struct warning_info){ 0 };
}

bool warning_has(const struct warning *warning, enum warning_trait trait)
{
	return find_info(warning).traits & trait;
}

const char *warning_remedy(const struct warning *warning)
{
	return find_info(warning).remedy;
}

void sample_warn(struct sample *sample, const char *code, const char *format, ...)
{
	struct warning *slot = NULL;
	va_list arguments;
	char *message;

	va_start(arguments, format);
	message = xvasprintf(format, arguments);
	va_end(arguments);
	vec_each(warning, &sample->warnings)
		if (!strcmp(warning->code, code))
			slot = warning;
	if (!slot) {
		slot = vec_add(&sample->warnings);
		slot->code = xstrdup(code);
	}
	free(slot->message);
	slot->message = message;
}

void sample_copy_warnings(struct sample *sample, const struct sample *from)
{
	vec_each(warning, &from->warnings)
		sample_warn(sample, warning->code, "%s", warning->message);
}

void sample_copy_warnings_with(struct sample *sample, const struct sample *from,
			       enum warning_trait trait)
{
	vec_each(warning, &from->warnings)
		if (warning_has(warning, trait))
			sample_warn(sample, warning->code, "%s", warning->message);
}

const char *sample_warning(const struct sample *sample, const char *code)
{
	vec_each(warning, &sample->warnings)
		if (!strcmp(warning->code, code))
			return warning->message;
	return NULL;
}

const char *sample_warning_with(const struct sample *sample, enum warning_trait trait)
{
	for (size_t i = 0; i < warning_count; i++) {
		const char *message = sample_warning(sample, warning_table[i].code);

		if (message && (warning_table[i].traits & trait))
			return message;
	}
	return NULL;
}
