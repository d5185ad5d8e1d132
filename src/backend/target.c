#include "backend/target.h"

#include <unistd.h>

#include "backend/cgroup/discovery.h"
#include "backend/descriptors.h"
#include "backend/pmu/events.h"

/* One for each hierarchy, and for each event while it is tried. */
enum {
	DESCRIPTORS_TO_PREPARE = 16 + EVENT_LIMIT
};

const char *const backend_names[] = { "auto", "bpf", "cgroup-fd", "files", NULL };

static int choose_cpus(struct target *target, struct error *error)
{
	cpu_list *cpus = &target->context.cpus;

	topology_possible(target->topology, cpus);
	if (!cpus->len)
		return error_set(error, "cannot list the CPUs; mount sysfs on /sys");
	vec_each(cpu, &target->options->cpus)
		if (!cpu_list_has(cpus, *cpu))
			return error_usage(error, "--cpus: this host has no CPU %u; its last is %u",
					   *cpu, *vec_last(cpus));
	target->context.cpus_chosen = target->options->cpus.len;
	if (target->context.cpus_chosen)
		cpus->len = 0;
	vec_each(cpu, &target->options->cpus)
		vec_push(cpus, *cpu);
	return 0;
}

int target_prepare(struct target *target, const struct live_options *options, struct error *error)
{
	*target = (struct target){ .options = options, .topology = topology_new("") };
	target->context = (struct backend_context){ .mounted = &target->mounted,
						    .topology = target->topology,
						    .max_cost_ppm = options->max_cost_ppm,
						    .verbose = options->verbose };
	if (descriptors_require(DESCRIPTORS_TO_PREPARE, error))
		return -1;
	target->events = events_parse(options->events, target->topology, error);
	if (!target->events || choose_cpus(target, error) ||
	    hierarchy_list_mounted(&target->mounted, error))
		return -1;
	if (options->backend != BACKEND_FILES)
		events_probe_groups(target->events, &target->context.cpus, &target->no_counters);
	else if (options->events)
		return error_usage(error,
				   "the files backend counts no events; drop -e or --backend");
	return 0;
}

const struct hierarchy *target_hierarchy(const struct target *target, enum backend_id backend_id,
					 struct error *error)
{
	const char *wanted = target->options->hierarchy;

	if (!wanted && backend_id == BACKEND_CGROUP_FD &&
	    hierarchy_of_perf_events(&target->mounted))
		return hierarchy_of_perf_events(&target->mounted);
	return hierarchy_choose(&target->mounted, wanted, target->options->cgroup,
				backend_id == BACKEND_FILES, error);
}

static int open_backend(struct target *target, enum backend_id backend_id, struct error *error)
{
	struct backend_context *context = &target->context;

	if (backend_id != BACKEND_FILES && target->no_counters.message[0]) {
		*error = target->no_counters;
		return -1;
	}
	context->hierarchy = target_hierarchy(target, backend_id, error);
	if (!context->hierarchy)
		return -1;
	discovery_free(context->discovery);
	context->discovery = discovery_new(context->hierarchy, target->names);
	context->tree = discovery_tree(context->discovery);
	context->events = backend_id == BACKEND_FILES ? NULL : target->events;
	target->backend_id = backend_id;
	if (backend_id == BACKEND_BPF) {
		target->backend = backend_open_bpf(context, error);
	} else {
		discovery_scan(context->discovery);
		target->backend = backend_id == BACKEND_FILES
					  ? backend_open_files(context, error)
					  : backend_open_cgroup_fd(context, error);
	}
	return target->backend ? 0 : -1;
}

int target_open(struct target *target, struct error *error)
{
	const struct live_options *options = target->options;

	target->names = names_new(options->host_root, error);
	if (!target->names)
		return -1;
	if (options->backend != BACKEND_AUTO)
		return open_backend(target, options->backend, error);
	if (!open_backend(target, BACKEND_BPF, &target->passed_over) ||
	    !open_backend(target, BACKEND_CGROUP_FD, error))
		return 0;
	/* Whoever names events or CPUs wants counters, and files would not do. */
	if (!options->events && !options->cpus.len && !open_backend(target, BACKEND_FILES, error))
		return 0;
	*error = target->passed_over;
	return -1;
}

void target_clear(struct target *target)
{
	if (target->backend)
		target->backend->ops->free(target->backend);
	discovery_free(target->context.discovery);
	vec_free(&target->context.cpus);
	names_free(target->names);
	events_free(target->events);
	topology_free(target->topology);
	hierarchy_list_free(&target->mounted);
}

void target_warn(const struct target *target, uint32_t groups, struct sample *sample)
{
	if (target->context.events)
		events_warn(target->events, sample);
	if (names_lack_host_root(target->names))
		sample_warn(
			sample, "no_host_root",
			"containers have no names: add --host-root with the host's / (in a debug pod, /host)");
	if (target->backend_id == BACKEND_CGROUP_FD && target->options->max_cost_given &&
	    target->options->max_cost_ppm)
		sample_warn(sample, "max_cost_ignored",
			    "--max-cost needs the bpf backend; with cgroup-fd there is no limit");
	if (target->backend_id == BACKEND_CGROUP_FD &&
	    (groups || events_together(target->events) != events_listed(target->events)))
		sample_warn(sample, "no_turns",
			    "some columns are empty: only the bpf backend lets events take turns");
	if (target->backend_id == BACKEND_FILES && geteuid())
		sample_warn(sample, "no_privilege",
			    "CPU use only, from cgroup files: run it with sudo for counters");
	else if (target->passed_over.message[0])
		sample_warn(sample, "backend_fallback", "using %s: %s",
			    backend_names[target->backend_id], target->passed_over.message);
	else if (target->backend_id == BACKEND_FILES)
		sample_warn(sample, "no_counters",
			    "CPU use only, from cgroup files: drop --backend files for counters");
}
