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

static int choose_cpus(struct rig *rig, struct error *error)
{
	cpu_list *cpus = &rig->context.cpus;

	topology_possible(rig->topology, cpus);
	if (!cpus->len)
		return error_set(error, "cannot list the CPUs; mount sysfs on /sys");
	vec_each(cpu, &rig->options->cpus)
		if (!cpu_list_has(cpus, *cpu))
			return error_usage(error, "--cpus: this host has no CPU %u; its last is %u",
					   *cpu, *vec_last(cpus));
	rig->context.cpus_chosen = rig->options->cpus.len;
	if (rig->context.cpus_chosen)
		cpus->len = 0;
	vec_each(cpu, &rig->options->cpus)
		vec_push(cpus, *cpu);
	return 0;
}

int rig_prepare(struct rig *rig, const struct live_options *options, struct error *error)
{
	*rig = (struct rig){ .options = options, .topology = topology_new("") };
	rig->context = (struct meter_context){ .mounted = &rig->mounted,
					       .topology = rig->topology,
					       .max_cost_ppm = options->max_cost_ppm,
					       .verbose = options->verbose };
	if (descriptors_require(DESCRIPTORS_TO_PREPARE, error))
		return -1;
	rig->events = events_parse(options->events, rig->topology, error);
	if (!rig->events || choose_cpus(rig, error) || hierarchy_list_mounted(&rig->mounted, error))
		return -1;
	if (options->backend != BACKEND_FILES)
		events_probe_groups(rig->events, &rig->context.cpus, &rig->no_counters);
	else if (options->events)
		return error_usage(error,
				   "the files backend counts no events; drop -e or --backend");
	return 0;
}

const struct hierarchy *rig_hierarchy(const struct rig *rig, enum backend backend,
				      struct error *error)
{
	const char *wanted = rig->options->hierarchy;

	if (!wanted && backend == BACKEND_CGROUP_FD && hierarchy_of_perf_events(&rig->mounted))
		return hierarchy_of_perf_events(&rig->mounted);
	return hierarchy_choose(&rig->mounted, wanted, rig->options->cgroup,
				backend == BACKEND_FILES, error);
}

static int open_meter(struct rig *rig, enum backend backend, struct error *error)
{
	struct meter_context *context = &rig->context;

	if (backend != BACKEND_FILES && rig->no_counters.message[0]) {
		*error = rig->no_counters;
		return -1;
	}
	context->hierarchy = rig_hierarchy(rig, backend, error);
	if (!context->hierarchy)
		return -1;
	discovery_free(context->discovery);
	context->discovery = discovery_new(context->hierarchy, rig->names);
	context->tree = discovery_tree(context->discovery);
	context->events = backend == BACKEND_FILES ? NULL : rig->events;
	rig->backend = backend;
	if (backend == BACKEND_BPF) {
		rig->meter = meter_open_bpf(context, error);
	} else {
		discovery_scan(context->discovery);
		rig->meter = backend == BACKEND_FILES ? meter_open_files(context, error)
						      : meter_open_cgroup_fd(context, error);
	}
	return rig->meter ? 0 : -1;
}

int rig_open(struct rig *rig, struct error *error)
{
	const struct live_options *options = rig->options;

	rig->names = names_new(options->host_root ?: "/", error);
	if (!rig->names)
		return -1;
	if (options->backend != BACKEND_AUTO)
		return open_meter(rig, options->backend, error);
	if (!open_meter(rig, BACKEND_BPF, &rig->passed_over) ||
	    !open_meter(rig, BACKEND_CGROUP_FD, error))
		return 0;
	/* Whoever names events or CPUs wants counters, and files would not do. */
	if (!options->events && !options->cpus.len && !open_meter(rig, BACKEND_FILES, error))
		return 0;
	*error = rig->passed_over;
	return -1;
}

void rig_clear(struct rig *rig)
{
	if (rig->meter)
		rig->meter->ops->free(rig->meter);
	discovery_free(rig->context.discovery);
	vec_free(&rig->context.cpus);
	if (rig->names)
		names_free(rig->names);
	if (rig->events)
		events_free(rig->events);
	topology_free(rig->topology);
	hierarchy_list_free(&rig->mounted);
}

void rig_warn(const struct rig *rig, struct sample *sample)
{
	if (rig->context.events)
		events_warn(rig->events, sample);
	if (rig->backend == BACKEND_CGROUP_FD && rig->options->max_cost_given &&
	    rig->options->max_cost_ppm)
		sample_warn(sample, "max_cost_ignored",
			    "--max-cost needs the bpf backend; with cgroup-fd there is no limit");
	if (rig->backend == BACKEND_FILES && geteuid())
		sample_warn(sample, "no_privilege",
			    "CPU use only, from cgroup files: run it with sudo for counters");
	else if (rig->passed_over.message[0])
		sample_warn(sample, "backend_fallback", "using %s: %s", backend_names[rig->backend],
			    rig->passed_over.message);
	else if (rig->backend == BACKEND_FILES)
		sample_warn(sample, "no_counters",
			    "CPU use only, from cgroup files: drop --backend files for counters");
}
