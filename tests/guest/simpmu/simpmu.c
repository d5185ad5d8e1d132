// SPDX-License-Identifier: GPL-2.0-only
/*
 * A simulated core PMU, for x86 guests. The kernel's own perf core schedules, groups and reads its
 * events; only the counts are made up. tests/support/simpmu.py loads it and describes its use.
 *
 * Each CPU keeps four quantities, which grow with the time that a task runs, at rates that the
 * task's name gives. An event is a weighted sum of them. It does not tell user from kernel mode,
 * and cannot sample. A CPU's state is touched only by that CPU, with interrupts off.
 */
#include <linux/cpuhotplug.h>
#include <linux/module.h>
#include <linux/perf_event.h>
#include <linux/sched/clock.h>
#include <linux/tracepoint.h>

#define CYCLES_PER_NS 2
#define STARVED_SLOWDOWN 1000000
#define JUMP_AFTER_SUSPEND (1ULL << 47)
#define MAX_CODES 64

enum quantity {
	CYCLES,
	INSTRUCTIONS,
	PRIVATE_MISSES,
	SHARED_MISSES,
	QUANTITIES
};

struct code {
	char name[32];
	u32 type;
	u64 config;
	int weights[QUANTITIES]; /* in thousandths */
	bool stuck;
	atomic64_t reads;
};

struct cpu_state {
	u64 updated_ns;
	u64 totals[QUANTITIES]; /* in thousandths */
	unsigned int counters_used;
	unsigned long suspends;
	const struct task_struct *leaving; /* from sched_switch until the next task runs */
};

struct core_type {
	struct pmu pmu;
	struct cpumask cpus;
};

/* The first stands for every raw code that the table lacks: it opens, and stays at zero. */
static struct code codes[MAX_CODES] = { { .name = "unknown", .type = PERF_TYPE_MAX } };
static unsigned int code_count = 1;
static struct core_type core_types[2];
static unsigned int core_type_count;
static DEFINE_PER_CPU(struct cpu_state, cpu_states);

static unsigned int counters = 6, watchdog, read_ns;
static unsigned long small_cpus, starved;

static void update_totals(void)
{
	struct cpu_state *state = this_cpu_ptr(&cpu_states);
	const unsigned long cpu_bit = BIT(smp_processor_id());
	const u64 now = local_clock();
	u64 cycles = (now - state->updated_ns) * CYCLES_PER_NS, instructions;
	unsigned int ipc_hundredths = 100, private_mpki = 2, shared_mpki = 1;

	/* A switch is one instant, so the reads made during it agree on whose counts are whose. */
	if (state->leaving == current)
		return;
	state->leaving = NULL;
	state->updated_ns = now;
	if (is_idle_task(current))
		return;
	if (str_has_prefix(current->comm, "ipc"))
		sscanf(current->comm, "ipc%up%us%u", &ipc_hundredths, &private_mpki, &shared_mpki);
	cycles *= 1000;
	if (starved & cpu_bit)
		cycles /= STARVED_SLOWDOWN;
	instructions = cycles * ipc_hundredths / (small_cpus & cpu_bit ? 200 : 100);
	state->totals[CYCLES] += cycles;
	state->totals[INSTRUCTIONS] += instructions;
	state->totals[PRIVATE_MISSES] += instructions * private_mpki / 1000;
	state->totals[SHARED_MISSES] += instructions * shared_mpki / 1000;
}

/* Called before a task's name or a setting changes. Tracepoints pass more arguments. */
static void update_before_change(void *unused)
{
	unsigned long flags;

	local_irq_save(flags);
	update_totals();
	local_irq_restore(flags);
}

static void update_at_switch(void *unused)
{
	update_totals();
	this_cpu_write(cpu_states.leaving, current);
}

static s64 read_counter(const struct code *code)
{
	s64 sum = 0;
	int i;

	update_totals();
	for (i = 0; i < QUANTITIES; i++)
		sum += (s64)(this_cpu_read(cpu_states.totals[i]) / 1000) * code->weights[i];
	return sum / 1000;
}

static struct core_type *core_type_of(struct pmu *pmu)
{
	return container_of(pmu, struct core_type, pmu);
}

static int find_code(const struct perf_event *event)
{
	const bool raw = event->attr.type == event->pmu->type;
	const u32 type = raw ? PERF_TYPE_RAW : event->attr.type;
	unsigned int i;

	if (!raw && type != PERF_TYPE_HARDWARE && type != PERF_TYPE_HW_CACHE)
		return -ENOENT;
	if (type == PERF_TYPE_HARDWARE && event->attr.config >= PERF_COUNT_HW_MAX)
		return -EINVAL;
	for (i = 0; i < code_count; i++)
		if (codes[i].type == type && codes[i].config == event->attr.config)
			return i;
	return raw ? 0 : -ENOENT;
}

/* As on x86, a group is checked against an empty PMU: one that opens may still never run. */
static bool group_fits(struct perf_event *event)
{
	struct perf_event *leader = event->group_leader, *sibling;
	unsigned int needed = 1;

	if (leader != event) {
		needed += leader->pmu == event->pmu;
		list_for_each_entry(sibling, &leader->sibling_list, sibling_list) needed +=
			sibling->pmu == event->pmu;
	}
	return needed <= counters;
}

static int init_event(struct perf_event *event)
{
	const int index = find_code(event);

	if (index < 0)
		return index;
	if (event->cpu >= 0 && !cpumask_test_cpu(event->cpu, &core_type_of(event->pmu)->cpus))
		return -ENOENT;
	event->hw.idx = index;
	return group_fits(event) ? 0 : -EINVAL;
}

/* hw.config_base holds how often the CPU had been suspended when the event started. */
static void start_event(struct perf_event *event, int flags)
{
	event->hw.state = 0;
	event->hw.config_base = this_cpu_read(cpu_states.suspends);
	local64_set(&event->hw.prev_count, read_counter(&codes[event->hw.idx]));
}

/* By the clock: ndelay() can count loops, and then waits a sixth too long in an emulator. */
static void spin_for(u64 ns)
{
	const u64 until = local_clock() + ns;

	while (local_clock() < until)
		barrier();
}

static void read_event(struct perf_event *event)
{
	struct code *code = &codes[event->hw.idx];
	s64 value, previous;

	if (event->hw.state & PERF_HES_STOPPED)
		return;
	atomic64_inc(&code->reads);
	if (read_ns)
		spin_for(read_ns);
	if (event->hw.config_base != this_cpu_read(cpu_states.suspends)) {
		if (!(event->hw.state & PERF_HES_ARCH))
			local64_set(&event->count,
				    local64_read(&event->count) + JUMP_AFTER_SUSPEND);
		event->hw.state |= PERF_HES_ARCH;
		return;
	}
	/* Rounding can take a sum with a negative weight back a little, and no counter does that.
	 */
	previous = local64_read(&event->hw.prev_count);
	value = max(previous, read_counter(code));
	local64_set(&event->hw.prev_count, value);
	if (!code->stuck)
		local64_add(value - previous, &event->count);
}

static void stop_event(struct perf_event *event, int flags)
{
	read_event(event);
	event->hw.state = PERF_HES_STOPPED | PERF_HES_UPTODATE;
}

static int add_event(struct perf_event *event, int flags)
{
	if (this_cpu_read(cpu_states.counters_used) + watchdog >= counters ||
	    !cpumask_test_cpu(smp_processor_id(), &core_type_of(event->pmu)->cpus))
		return -EAGAIN;
	this_cpu_inc(cpu_states.counters_used);
	event->hw.state = PERF_HES_STOPPED | PERF_HES_UPTODATE;
	if (flags & PERF_EF_START)
		start_event(event, flags);
	return 0;
}

static void delete_event(struct perf_event *event, int flags)
{
	stop_event(event, flags);
	this_cpu_dec(cpu_states.counters_used);
}

/* Rows of NAME:TYPE:CONFIG:WEIGHT:WEIGHT:WEIGHT:WEIGHT, with commas between them. */
static int set_codes(const char *text, const struct kernel_param *param)
{
	while (*text) {
		struct code *code = &codes[code_count];
		int *weights = code->weights, length;

		if (code_count == MAX_CODES ||
		    sscanf(text, "%31[^:]:%u:%llx:%d:%d:%d:%d%n", code->name, &code->type,
			   &code->config, &weights[0], &weights[1], &weights[2], &weights[3],
			   &length) != 7)
			return -EINVAL;
		code_count++;
		text += length;
		text += *text == ',';
	}
	return 0;
}

/* Names of codes, with commas between them, or "none". */
static int set_stuck(const char *text, const struct kernel_param *param)
{
	unsigned int i;

	for (i = 0; i < code_count; i++)
		codes[i].stuck = false;
	if (sysfs_streq(text, "none"))
		return 0;
	while (*text) {
		const size_t length = strcspn(text, ",\n");

		for (i = 0; i < code_count; i++)
			if (strlen(codes[i].name) == length &&
			    !strncmp(codes[i].name, text, length))
				break;
		if (i == code_count)
			return -EINVAL;
		codes[i].stuck = true;
		text += length;
		text += strspn(text, ",\n");
	}
	return 0;
}

static int set_starved(const char *text, const struct kernel_param *param)
{
	on_each_cpu(update_before_change, NULL, true);
	return kstrtoul(text, 0, &starved);
}

static void suspend_if_in_mask(void *mask)
{
	if (test_bit(smp_processor_id(), mask))
		this_cpu_inc(cpu_states.suspends);
}

static int set_suspend(const char *text, const struct kernel_param *param)
{
	unsigned long mask;
	const int status = kstrtoul(text, 0, &mask);

	if (status == 0)
		on_each_cpu(suspend_if_in_mask, &mask, true);
	return status;
}

static int do_nothing(unsigned int cpu)
{
	return 0;
}

/* The kernel runs a new hotplug step on every online CPU, as when KVM is first used. */
static int set_hotplug_step(const char *text, const struct kernel_param *param)
{
	const int step = cpuhp_setup_state(CPUHP_AP_ONLINE_DYN, "simpmu", do_nothing, do_nothing);

	if (step < 0)
		return step;
	cpuhp_remove_state(step);
	return 0;
}

static int get_reads(char *page, const struct kernel_param *param)
{
	unsigned int i;
	int length = 0;

	for (i = 0; i < code_count; i++)
		length += scnprintf(page + length, PAGE_SIZE - length, "reads %s %lld\n",
				    codes[i].name, atomic64_read(&codes[i].reads));
	return length;
}

module_param(counters, uint, 0644);
module_param(watchdog, uint, 0644);
module_param(read_ns, uint, 0644);
module_param(small_cpus, ulong, 0444);
module_param_call(codes, set_codes, NULL, NULL, 0);
module_param_call(stuck, set_stuck, NULL, NULL, 0200);
module_param_call(starved, set_starved, NULL, NULL, 0200);
module_param_call(suspend, set_suspend, NULL, NULL, 0200);
module_param_call(hotplug_step, set_hotplug_step, NULL, NULL, 0200);
module_param_call(reads, NULL, get_reads, NULL, 0444);

static ssize_t cpus_show(struct device *device, struct device_attribute *attribute, char *page)
{
	return cpumap_print_to_pagebuf(true, page, &core_type_of(dev_get_drvdata(device))->cpus);
}

static DEVICE_ATTR_RO(cpus);
PMU_FORMAT_ATTR(event, "config:0-7,32-35");
PMU_FORMAT_ATTR(umask, "config:8-15");

static struct attribute *format_files[] = { &format_attr_event.attr, &format_attr_umask.attr,
					    NULL };
static struct attribute *cpus_files[] = { &dev_attr_cpus.attr, NULL };
static const struct attribute_group format_group = { .name = "format", .attrs = format_files };
static const struct attribute_group cpus_group = { .attrs = cpus_files };
static const struct attribute_group *uniform_groups[] = { &format_group, NULL };
static const struct attribute_group *hybrid_groups[] = { &format_group, &cpus_group, NULL };

static int register_core_type(const char *name, int type, unsigned long cpus)
{
	struct core_type *core_type = &core_types[core_type_count];
	int status;

	cpumask_bits(&core_type->cpus)[0] = cpus & cpumask_bits(cpu_possible_mask)[0];
	core_type->pmu = (struct pmu){
		.module = THIS_MODULE,
		.task_ctx_nr = perf_hw_context,
		.capabilities = PERF_PMU_CAP_NO_INTERRUPT,
		.attr_groups = small_cpus ? hybrid_groups : uniform_groups,
		.event_init = init_event,
		.add = add_event,
		.del = delete_event,
		.start = start_event,
		.stop = stop_event,
		.read = read_event,
	};
#ifdef PERF_PMU_CAP_HETEROGENEOUS_CPUS
	/* Without this, older kernels give tasks' events to only the first PMU since boot. */
	core_type->pmu.capabilities |= PERF_PMU_CAP_HETEROGENEOUS_CPUS;
#endif
#ifdef PERF_PMU_CAP_EXTENDED_HW_TYPE
	core_type->pmu.capabilities |= PERF_PMU_CAP_EXTENDED_HW_TYPE;
#endif
	status = perf_pmu_register(&core_type->pmu, name, type);
	core_type_count += status == 0;
	return status;
}

static void *find_probe(const struct tracepoint *point)
{
	if (!strcmp(point->name, "sched_switch"))
		return update_at_switch;
	return !strcmp(point->name, "task_rename") ? update_before_change : NULL;
}

static void attach_probe(struct tracepoint *point, void *unused)
{
	if (find_probe(point))
		WARN_ON(tracepoint_probe_register(point, find_probe(point), NULL));
}

static void detach_probe(struct tracepoint *point, void *unused)
{
	if (find_probe(point))
		tracepoint_probe_unregister(point, find_probe(point), NULL);
}

static void unload(void)
{
	while (core_type_count > 0)
		perf_pmu_unregister(&core_types[--core_type_count].pmu);
	for_each_kernel_tracepoint(detach_probe, NULL);
	tracepoint_synchronize_unregister();
}

static int __init load(void)
{
	int status;

	for_each_kernel_tracepoint(attach_probe, NULL);
	status = register_core_type(small_cpus ? "cpu_core" : "cpu", PERF_TYPE_RAW, ~small_cpus);
	if (status == 0 && small_cpus)
		status = register_core_type("cpu_atom", -1, small_cpus);
	if (status != 0)
		unload();
	return status;
}

module_init(load);
module_exit(unload);
MODULE_DESCRIPTION("A simulated core PMU with known counts");
MODULE_LICENSE("GPL");
