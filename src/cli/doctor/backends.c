/* What the doctor learns by opening each backend, event and detail. */
#include <glob.h>
#include <unistd.h>

#include "backend/pmu/events.h"
#include "backend/target.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/doctor/doctor.h"

enum {
	TRIAL_US = 50000
};

int doctor_check_options(const struct live_options *options, struct error *error)
{
	struct target target;
	const bool failed = target_prepare(&target, options, error) ||
			    !target_hierarchy(&target, BACKEND_BPF, error);

	target_clear(&target);
	return failed && error->status == STATUS_USAGE ? -1 : 0;
}

static void check_backend(struct findings *findings, const struct live_options *asked,
			  enum backend_id backend)
{
	static const char *const gives[] = {
		[BACKEND_BPF] = "every column",
		[BACKEND_CGROUP_FD] = "counters, but no threads or waits",
		[BACKEND_FILES] = "CPU use only",
	};
	struct live_options options = *asked;
	struct trial trial;
	struct error error;

	options.backend = backend;
	if (!trial_open(&trial, &options, 0, &error))
		findings_add(findings, backend_names[backend], ANSWER_YES, "%s, in the %s tree",
			     gives[backend], trial.sample.env->hierarchy);
	else if (strstr(error.message, "--verbose"))
		findings_add(findings, backend_names[backend], ANSWER_NO, "%.*s; %s",
			     (int)strcspn(error.message, ";"), error.message, doctor_bpf_remedy());
	else
		findings_add(findings, backend_names[backend], ANSWER_NO, "%s", error.message);
	trial_close(&trial);
}

/* Alone, so that one event's absence says nothing of the others. */
static void check_event(struct findings *findings, const struct target *target,
			const struct env_event *event)
{
	struct error error;
	struct events *events = events_parse(event->spec, target->topology, &error);
	const bool renamed = strcmp(event->name, event->spec) != 0;
	bool has_pmu = false;

	vec_each(pmu, &target->topology->pmus)
		has_pmu |= pmu->core;
	if (events && !events_probe(events, &target->context.cpus, &error))
		findings_add(findings, event->name, ANSWER_YES, "%s%s",
			     renamed ? "counted as " : "", renamed ? event->spec : "");
	else if (!text_starts_with(error.message, "cannot count "))
		findings_add(findings, event->name, ANSWER_NO, "%s", error.message);
	else if (has_pmu)
		findings_add(findings, event->name, ANSWER_NO,
			     "this CPU's counters (PMU) do not have it; give one from `perf list` "
			     "with -e NAME=EVENT");
	else
		findings_add(
			findings, event->name, ANSWER_NO,
			"this host has no hardware counters (PMU); use bare metal, or a virtual "
			"machine that is given a PMU (QEMU: -cpu host)");
	events_free(events);
}

/* Those that were wanted, then any that stand in for them. */
static void check_each_event(struct findings *findings, const struct target *target)
{
	struct env *wanted = env_new(), *kept = env_new();
	struct error error;
	struct events *events = events_parse(target->options->events, target->topology, &error);

	if (events)
		events_describe(events, wanted);
	events_describe(target->events, kept);
	for (int i = 0; i < wanted->event_count; i++) {
		const int as_kept = env_find_event(kept, wanted->events[i].name);

		check_event(findings, target,
			    as_kept < 0 ? &wanted->events[i] : &kept->events[as_kept]);
	}
	for (int i = 0; i < kept->event_count; i++)
		if (env_find_event(wanted, kept->events[i].name) < 0)
			check_event(findings, target, &kept->events[i]);
	events_free(events);
	env_unref(wanted);
	env_unref(kept);
}

/* An event can open and still not count. */
static void check_counting(struct findings *findings, const struct trial *trial)
{
	static const char *const troubles[] = { "counters_failed",	"counters_taken",
						"counters_reduced",	"counter_stuck",
						"partial_events",	"cgroup_events_inert",
						"counters_implausible", "no_cache_events",
						"event_turns" };
	const struct sample *sample = &trial->sample;
	const char *trouble = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(troubles) && !trouble; i++)
		trouble = sample_warning(&trial->sample, troubles[i]);
	if (trouble)
		findings_add(findings, "together", ANSWER_PARTLY, "%.*s",
			     (int)strcspn(trouble, ";"), trouble);
	else if (sample->env->event_count)
		findings_add(findings, "together", ANSWER_YES,
			     "%d counted on %u of this host's CPUs", sample->env->event_count,
			     sample->cpu_count);
}

static void check_events(struct findings *findings, const struct live_options *options,
			 const struct trial *trial)
{
	struct target target;
	struct error error;

	findings_section(findings, "Events");
	if (options->backend == BACKEND_FILES) {
		findings_add(findings, "events", ANSWER_NO,
			     "the files backend counts none; drop --backend");
		return;
	}
	if (target_prepare(&target, options, &error))
		findings_add(findings, "events", ANSWER_UNCHECKED, "%s", error.message);
	else
		check_each_event(findings, &target);
	target_clear(&target);
	if (trial->driver.source) {
		const struct env *env = trial->sample.env;

		check_counting(findings, trial);
		if (env->cache_level)
			findings_add(findings, "cache level", ANSWER_FACT,
				     "the miss columns count misses of %s", env->cache_level);
		else if (env_find_event(env, EVENT_MISSES) >= 0)
			findings_add(findings, "cache level", ANSWER_FACT,
				     "not known for this event and CPU");
		else
			findings_add(findings, "cache level", ANSWER_FACT,
				     "none, since misses are not counted");
	}
	doctor_watchdog(findings);
}

/* The BPF backend tries a tracepoint and then a kprobe. Our own fds tell if either attached. */
static bool holds_move_hook(void)
{
	glob_t files = { 0 };
	bool found = false;
	char text[1024];

	glob("/proc/self/fdinfo/*", GLOB_NOSORT, NULL, &files);
	for (size_t i = 0; i < files.gl_pathc && !found; i++)
		found = !file_read(AT_FDCWD, files.gl_pathv[i], text, sizeof(text)) &&
			(strstr(text, "csd_function_entry") || strstr(text, "link_type:\tperf") ||
			 strstr(text, "link_type:\tkprobe"));
	globfree(&files);
	return found;
}

static void add_late_moves(struct findings *findings, const char *why)
{
	findings_add(findings, "moved tasks", ANSWER_PARTLY,
		     "a move from another CPU is settled when cgperf wakes, milliseconds late: %s",
		     why);
}

/* A subtree's list is what its parent enabled, and so the real root did too. */
static bool shows_a_controller(const struct hierarchy *tree)
{
	const char *file =
		hierarchy_is_whole(tree) ? "cgroup.subtree_control" : "cgroup.controllers";
	char enabled[256];

	return tree->id || (!file_read(tree->fd, file, enabled, sizeof(enabled)) && *enabled);
}

/* The hook hears the interrupt that perf's cgroup controller sends, where it sends one. */
static void check_moves(struct findings *findings, const struct trial *trial)
{
	hierarchy_list mounted = { 0 };
	struct error error;

	hierarchy_list_mounted(&mounted, &error);
	const struct hierarchy *tree = hierarchy_find(&mounted, trial->sample.env->hierarchy);
	const struct hierarchy *of_perf = hierarchy_of_perf_events(&mounted);

	if (!holds_move_hook())
		add_late_moves(
			findings,
			"no hook for it is attached; use Linux 6.5 or later, or allow kprobes");
	else if (!tree || !of_perf || of_perf->id != tree->id)
		add_late_moves(findings,
			       "the perf_event controller is not on this tree; choose the "
			       "--hierarchy that has it");
	else if (shows_a_controller(tree))
		findings_add(findings, "moved tasks", ANSWER_YES,
			     "a move from another CPU is caught in the kernel");
	else if (hierarchy_is_whole(tree))
		add_late_moves(findings,
			       "the kernel may give no sign while this tree has no controller; "
			       "enable any in the root's cgroup.subtree_control");
	else
		findings_add(
			findings, "moved tasks", ANSWER_UNCHECKED,
			"it depends on the root's controllers, which are out of sight; run it in "
			"the host's cgroup namespace");
	hierarchy_list_free(&mounted);
}

static void check_details(struct findings *findings, struct trial *trial)
{
	const struct sample *sample = &trial->sample;

	if (!strcmp(sample->env->backend, backend_names[BACKEND_BPF]))
		check_moves(findings, trial);
	else
		findings_add(findings, "moved tasks", ANSWER_YES, "the kernel keeps their account");
	trial_next(trial, DETAIL_WAITS | DETAIL_STACKS);
	trial_next(trial, DETAIL_WAITS | DETAIL_STACKS);
	if (sample->details & DETAIL_WAITS)
		findings_add(findings, "waits", ANSWER_YES, "who held the CPU, for --by neighbour");
	else
		findings_add(findings, "waits", ANSWER_NO, "%s",
			     sample_warning(sample, "no_waits")
				     ?: "only bpf measures them; see Backends");
	if (sample->details & DETAIL_STACKS)
		findings_add(findings, "profiling", ANSWER_YES, "it samples %s",
			     sample->stack_event);
	else if (sample_warning(sample, "no_privilege"))
		findings_add(findings, "profiling", ANSWER_NO,
			     "it needs privilege; run it with sudo");
	else
		findings_add(findings, "profiling", ANSWER_NO, "%s",
			     sample_warning(sample, "no_profile") ?: "the sampler did not start");
}

bool doctor_measures(struct findings *findings, const struct live_options *options)
{
	struct trial trial;
	struct error error;

	findings_section(findings, "Backends");
	for (enum backend_id backend = BACKEND_BPF; backend <= BACKEND_FILES; backend++)
		if (options->backend == BACKEND_AUTO || options->backend == backend)
			check_backend(findings, options, backend);
	const bool starts = !trial_open(&trial, options, 0, &error);

	if (starts) {
		usleep(TRIAL_US);
		trial_next(&trial, 0);
		const struct env *env = trial.sample.env;

		findings_add(findings, "in use", ANSWER_FACT, "%s, on the %s tree at %s",
			     env->backend, env->hierarchy, env->mount);
		for (size_t i = 0; i < warning_count; i++) {
			const char *limit = sample_warning(&trial.sample, warning_table[i].code);

			if (limit && (warning_table[i].traits & WARNING_OF_TREE))
				findings_add(findings, "limit", ANSWER_FACT, "%s", limit);
		}
	}
	check_events(findings, options, &trial);
	findings_section(findings, "Details");
	if (starts)
		check_details(findings, &trial);
	else
		findings_add(findings, "waits, profiling", ANSWER_UNCHECKED, "no backend started");
	trial_close(&trial);
	return starts;
}
