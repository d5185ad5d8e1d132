#include "sample/schema.h"

#include "base/parse.h"
#include "sample/codec/codec.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "pid and tid are the halves of a key");

#define OPTIONAL(name, kind, type, member) name, kind, offsetof(struct type, member), .required = 0
#define REQUIRED(name, kind, type, member) name, kind, offsetof(struct type, member), .required = 1
#define OWNER(type) REQUIRED("id", FIELD_CGROUP, type, cgroup), .merge = MERGE_KEY
#define LIST(name, member, type, rows) \
	name, sizeof(struct type), rows, CODEC_LIST_LIMIT, .offset = offsetof(struct sample, member)
#define ACCOUNTS(name, member, rows)                        \
	LIST(name, member, account, rows), .counted = true, \
					   .counts_offset = offsetof(struct account, counts)

/* In the order of struct counts. */
const struct number schema_numbers[] = {
	{ "cpu_ns", 0, .exported = "cgperf_cpu_seconds_total",
	  .help = "CPU time of the cgroup itself." },
	{ "counted_ns", 0, .exported = "cgperf_counted_seconds_total",
	  .help = "The part of the CPU time that the events cover." },
	{ "switches", MISSING_SWITCHES, .exported = "cgperf_switches_total",
	  .help = "Times that a task of the cgroup itself left a CPU." },
};

static const char *const change_kinds[] = {
	[CHANGE_PUT] = "put",
	[CHANGE_REMOVE] = "remove",
	[CHANGE_RESET] = "reset",
	NULL,
};

#define STAT_NAME(id, name) name,
static const char *const stats[] = { STATS(STAT_NAME) NULL };

static const struct field no_fields[] = { { 0 } };

static const struct field sample_fields[] = {
	{ REQUIRED("time_ns", FIELD_U64, sample, time_ns), .merge = MERGE_LATEST, .tenants = true },
	{ REQUIRED("interval_ns", FIELD_U64, sample, interval_ns), .merge = MERGE_ADD,
	  .tenants = true },
	{ OPTIONAL("gap", FIELD_BOOL, sample, gap), .merge = MERGE_OR, .tenants = true },
	{ OPTIONAL("cpu_count", FIELD_U32, sample, cpu_count), .tenants = true },
	{ OPTIONAL("offline_ns", FIELD_U64, sample, offline_ns), .tenants = true },
	{ OPTIONAL("absent", FIELD_U64, sample, absent), .tenants = true },
	{ OPTIONAL("blind_depth", FIELD_U32, sample, blind_depth), .tenants = true },
	{ OPTIONAL("details", FIELD_U32, sample, details), .tenants = true },
	{ OPTIONAL("detail_root", FIELD_CGROUP, sample, detail_root), .tenants = true,
	  .detail = DETAILS_ROOTED },
	{ OPTIONAL("unmeasured_parts", FIELD_U32, sample, unmeasured_parts), .merge = MERGE_OR,
	  .tenants = true, .detail = DETAIL_BUDGET },
	{ OPTIONAL("steal_ns", FIELD_U64, sample, steal_ns), .merge = MERGE_ADD,
	  .exported = "cgperf_steal_seconds_total",
	  .help = "Time that a hypervisor took from the counted CPUs." },
	{ OPTIONAL("cost_ns", FIELD_U64, sample, cost_ns), .merge = MERGE_ADD,
	  .exported = "cgperf_cost_seconds_total",
	  .help = "CPU time of the collector and its hooks." },
	{ OPTIONAL("lost_changes", FIELD_U64, sample, lost_changes), .merge = MERGE_ADD,
	  .exported = "cgperf_lost_changes_total",
	  .help = "Changes to the cgroup tree that the kernel could not queue." },
	{ OPTIONAL("lost_stacks", FIELD_U64, sample, lost_stacks), .merge = MERGE_ADD,
	  .detail = DETAIL_STACKS },
	{ OPTIONAL("stack_event", FIELD_TEXT, sample, stack_event), .detail = DETAIL_STACKS },
	{ 0 },
};

static const struct field env_fields[] = {
	{ REQUIRED("host", FIELD_STRING, env, host) },
	{ REQUIRED("boot_id", FIELD_STRING, env, boot_id) },
	{ REQUIRED("kernel", FIELD_STRING, env, kernel) },
	{ REQUIRED("cpu_model", FIELD_STRING, env, cpu_model) },
	{ REQUIRED("backend", FIELD_STRING, env, backend) },
	{ REQUIRED("hierarchy", FIELD_STRING, env, hierarchy) },
	{ REQUIRED("mount", FIELD_STRING, env, mount) },
	{ OPTIONAL("cache_level", FIELD_TEXT, env, cache_level) },
	{ OPTIONAL("references_level", FIELD_TEXT, env, references_level) },
	{ OPTIONAL("family", FIELD_TEXT, env, family) },
	{ OPTIONAL("shared", FIELD_BOOL, env, shared) },
	{ OPTIONAL("added_numbers", FIELD_U32, env, added_numbers) },
	{ 0 },
};

static const struct field env_cpu_fields[] = {
	{ REQUIRED("id", FIELD_U32, env_cpu, id), .most = CPU_LIMIT - 1 },
	{ REQUIRED("node", FIELD_I32, env_cpu, node) },
	{ REQUIRED("core_type", FIELD_CHARS, env_cpu, core_type),
	  .most = sizeof((struct env_cpu){ 0 }.core_type) - 1 },
	{ OPTIONAL("domain", FIELD_U32, env_cpu, domain), .most = DOMAIN_LIMIT - 1 },
	{ 0 },
};

static const struct field env_event_fields[] = {
	{ REQUIRED("name", FIELD_STRING, env_event, name) },
	{ REQUIRED("spec", FIELD_STRING, env_event, spec) },
	{ REQUIRED("encoding", FIELD_STRING, env_event, encoding) },
	{ 0 },
};

static const struct field env_member_fields[] = {
	{ REQUIRED("spec", FIELD_STRING, env_member, spec) },
	{ REQUIRED("slot", FIELD_U32, env_member, slot), .most = SLOT_LIMIT - 1 },
	{ REQUIRED("group", FIELD_U32, env_member, group), .most = SLOT_LIMIT - 1 },
	{ 0 },
};

#define LABEL_FIELD(id, name) { OPTIONAL(name, FIELD_TEXT, flat_change, naming.labels[id]) },
static const struct field change_fields[] = {
	{ REQUIRED("kind", FIELD_CHOICE, flat_change, kind), .choices = change_kinds },
	{ REQUIRED("id", FIELD_U64, flat_change, id) },
	{ OPTIONAL("parent", FIELD_U64, flat_change, parent) },
	{ OPTIONAL("name", FIELD_TEXT, flat_change, name) },
	{ OPTIONAL("title", FIELD_TEXT, flat_change, naming.title) },
	LABELS(LABEL_FIELD){ 0 },
};

static const struct field warning_fields[] = {
	{ REQUIRED("code", FIELD_STRING, warning, code) },
	{ REQUIRED("message", FIELD_STRING, warning, message) },
	{ 0 },
};

static const struct field cgroup_fields[] = {
	{ OWNER(account) },
	{ 0 },
};

static const struct field cpu_fields[] = {
	{ OWNER(account) },
	{ REQUIRED("cpu", FIELD_U64, account, key), .merge = MERGE_KEY, .most = CPU_LIMIT - 1 },
	{ 0 },
};

#define THREAD_FIELDS(type)                                                                   \
	{ OWNER(type) },                                                                      \
		{ "pid", FIELD_U32, offsetof(struct type, key) + sizeof(uint32_t), MERGE_KEY, \
		  .required = true },                                                         \
		{ REQUIRED("tid", FIELD_U32, type, key), .merge = MERGE_KEY },                \
	{                                                                                     \
		REQUIRED("comm", FIELD_CHARS, type, comm), .merge = MERGE_LATEST,             \
							   .most = COMM_SIZE - 1              \
	}

static const struct field thread_fields[] = {
	THREAD_FIELDS(account),
	{ 0 },
};

static const struct field wait_fields[] = {
	{ OWNER(wait) },
	{ REQUIRED("holder", FIELD_CGROUP, wait, holder), .merge = MERGE_KEY },
	{ REQUIRED("wait_ns", FIELD_U64, wait, wait_ns), .merge = MERGE_ADD },
	{ REQUIRED("preemptions", FIELD_U64, wait, preemptions), .merge = MERGE_ADD },
	{ 0 },
};

#define BUDGET_SUM(name, member)                                                             \
	{                                                                                    \
		OPTIONAL(name, FIELD_U64, budget_account, budget.member), .merge = MERGE_ADD \
	}
#define PART_FIELD(id, name) BUDGET_SUM(name "_ns", ns[id]),
#define BUCKET(n) BUDGET_SUM("waits" #n, waits[n])
#define BUDGET_FIELDS                                                                             \
	BUDGET_PARTS(PART_FIELD)                                                                  \
	BUDGET_SUM("frozen_ns", frozen_ns), BUDGET_SUM("uninterruptible_ns", uninterruptible_ns), \
		BUDGET_SUM("throttles", throttles),                                               \
		{ OPTIONAL("wait_max_ns", FIELD_U64, budget_account, budget.wait_max_ns),         \
		  .merge = MERGE_MAX },                                                           \
		BUCKET(0), BUCKET(1), BUCKET(2), BUCKET(3), BUCKET(4), BUCKET(5), BUCKET(6),      \
		BUCKET(7), BUCKET(8), BUCKET(9), BUCKET(10), BUCKET(11), BUCKET(12), BUCKET(13),  \
		BUCKET(14), BUCKET(15)

_Static_assert(WAIT_BUCKETS == 16 && STALL_HOLDERS == 3, "each has its fields in this file");

static const struct field budget_fields[] = {
	{ OWNER(budget_account) },
	BUDGET_FIELDS,
	{ 0 },
};

static const struct field thread_budget_fields[] = {
	THREAD_FIELDS(budget_account),
	BUDGET_FIELDS,
	{ 0 },
};

static const struct field sleeper_fields[] = {
	{ OWNER(sleeper) },
	{ REQUIRED("sleep_ns", FIELD_U64, sleeper, sleep_ns), .merge = MERGE_ADD },
	{ 0 },
};

#define HOLDER(n)                                                            \
	{ OPTIONAL("holder" #n, FIELD_CGROUP, stall, holders[n].cgroup) },   \
	{                                                                    \
		OPTIONAL("holder" #n "_ns", FIELD_U64, stall, holders[n].ns) \
	}

static const struct field stall_fields[] = {
	{ OWNER(stall) },
	{ REQUIRED("start_ns", FIELD_U64, stall, start_ns), .merge = MERGE_KEY },
	{ REQUIRED("tid", FIELD_U32, stall, tid), .merge = MERGE_KEY },
	{ REQUIRED("pid", FIELD_U32, stall, pid) },
	{ REQUIRED("comm", FIELD_CHARS, stall, comm), .most = COMM_SIZE - 1 },
	{ REQUIRED("cause", FIELD_CHOICE, stall, cause), .choices = budget_part_names },
	{ REQUIRED("duration_ns", FIELD_U64, stall, duration_ns) },
	HOLDER(0),
	HOLDER(1),
	HOLDER(2),
	{ 0 },
};

/* They are one stall, seen at two refreshes. */
static void merge_stalls(void *left, const void *right)
{
	struct stall *sum = left;
	const struct stall *later = right;

	if (later->duration_ns >= sum->duration_ns)
		*sum = *later;
}

static const struct field process_fields[] = {
	{ OWNER(busy_process) },
	{ REQUIRED("pid", FIELD_U32, busy_process, pid), .merge = MERGE_KEY },
	{ REQUIRED("comm", FIELD_CHARS, busy_process, comm), .merge = MERGE_LATEST,
	  .most = COMM_SIZE - 1 },
	{ REQUIRED("cpu_ns", FIELD_U64, busy_process, cpu_ns), .merge = MERGE_ADD },
	{ 0 },
};

static const struct field process_state_fields[] = {
	{ OWNER(process_state) },
	{ REQUIRED("pid", FIELD_U32, process_state, pid), .merge = MERGE_KEY },
	{ REQUIRED("comm", FIELD_CHARS, process_state, comm), .merge = MERGE_LATEST,
	  .most = COMM_SIZE - 1 },
	{ REQUIRED("state", FIELD_CHARS, process_state, state), .merge = MERGE_LATEST, .most = 1 },
	{ OPTIONAL("user", FIELD_TEXT, process_state, user), .merge = MERGE_LATEST },
	{ 0 },
};

static const struct field command_fields[] = {
	{ OWNER(command_line) },
	{ REQUIRED("pid", FIELD_U32, command_line, pid), .merge = MERGE_KEY },
	{ REQUIRED("text", FIELD_STRING, command_line, text), .merge = MERGE_LATEST,
	  .most = COMMAND_LIMIT },
	{ 0 },
};

static const struct field stat_value_fields[] = {
	{ OWNER(stat_value) },
	{ REQUIRED("gauge", FIELD_CHOICE, stat_value, stat), .merge = MERGE_KEY, .choices = stats,
	  .open = true },
	{ REQUIRED("value", FIELD_U64, stat_value, value) },
	{ OPTIONAL("span_ns", FIELD_U64, stat_value, span_ns) },
	{ 0 },
};

static void merge_stat_values(void *left, const void *right)
{
	struct stat_value *sum = left;
	const struct stat_value *later = right;

	sum->value = later->value + (stat_is_flow(sum->stat) ? sum->value : 0);
	sum->span_ns += later->span_ns;
}

static bool is_added_stat(const void *item)
{
	return ((const struct stat_value *)item)->stat >= FIRST_ADDED_STAT;
}

#define DISK_FIELDS(name, measure)                                                    \
	{ OPTIONAL(name, FIELD_U64, disk_io, amounts[measure]), .merge = MERGE_ADD }, \
	{                                                                             \
		OPTIONAL(name "_limit", FIELD_U64, disk_io, limits[measure]),         \
			.merge = MERGE_LATEST                                         \
	}

static const struct field disk_fields[] = {
	{ OWNER(disk_io) },
	{ REQUIRED("device", FIELD_U64, disk_io, device), .merge = MERGE_KEY },
	{ REQUIRED("name", FIELD_CHARS, disk_io, name), .merge = MERGE_LATEST,
	  .most = sizeof((struct disk_io){ 0 }.name) - 1 },
	{ OPTIONAL("span_ns", FIELD_U64, disk_io, span_ns), .merge = MERGE_ADD },
	DISK_FIELDS("read_bytes", DISK_READ_BYTES),
	DISK_FIELDS("write_bytes", DISK_WRITE_BYTES),
	DISK_FIELDS("reads", DISK_READS),
	DISK_FIELDS("writes", DISK_WRITES),
	{ 0 },
};

static const struct field stack_fields[] = {
	{ OWNER(stack) },
	{ REQUIRED("frames", FIELD_STRING, stack, frames), .merge = MERGE_KEY,
	  .most = CODEC_STACK_LIMIT },
	{ OPTIONAL("pid", FIELD_U32, stack, pid), .merge = MERGE_KEY },
	{ OPTIONAL("tid", FIELD_U32, stack, tid), .merge = MERGE_KEY },
	{ REQUIRED("count", FIELD_U64, stack, count), .merge = MERGE_ADD },
	{ 0 },
};

const struct schema schema_lists[] = {
	{ ACCOUNTS("cgroups", cgroups, cgroup_fields), .tenants = true },
	{ ACCOUNTS("cpus", cpus, cpu_fields), .detail = DETAIL_CPUS, .tenants = true },
	{ ACCOUNTS("threads", threads, thread_fields), .detail = DETAIL_THREADS, .tenants = true },
	{ LIST("waits", waits, wait, wait_fields), .detail = DETAIL_WAITS, .tenants = true },
	{ LIST("budgets", budgets, budget_account, budget_fields), .detail = DETAIL_BUDGET,
	  .tenants = true },
	{ LIST("sleepers", sleepers, sleeper, sleeper_fields), .detail = DETAIL_BUDGET,
	  .tenants = true },
	{ LIST("thread_budgets", thread_budgets, budget_account, thread_budget_fields),
	  .detail = DETAIL_BUDGET | DETAIL_THREADS, .tenants = true },
	{ LIST("stalls", stalls, stall, stall_fields), .detail = DETAIL_BUDGET, .tenants = true,
	  .names_tasks = true, .merge = merge_stalls, .kept = STALLS_KEPT,
	  .rank_offset = offsetof(struct stall, duration_ns) },
	{ LIST("processes", processes, busy_process, process_fields), .detail = DETAIL_BUDGET,
	  .tenants = true, .names_tasks = true, .kept = PROCESSES_KEPT,
	  .rank_offset = offsetof(struct busy_process, cpu_ns) },
	{ LIST("process_states", process_states, process_state, process_state_fields),
	  .detail = DETAIL_THREADS, .tenants = true },
	{ LIST("commands", commands, command_line, command_fields), .detail = DETAIL_COMMANDS },
	{ LIST("readings", stat_values, stat_value, stat_value_fields), .tenants = true,
	  .hierarchical = true, .merge = merge_stat_values, .added_name = "added_readings",
	  .is_added = is_added_stat },
	{ LIST("budget_readings", budget_stats, stat_value, stat_value_fields),
	  .detail = DETAIL_BUDGET, .tenants = true, .hierarchical = true,
	  .merge = merge_stat_values },
	{ LIST("disks", disks, disk_io, disk_fields), .detail = DETAIL_BUDGET, .tenants = true,
	  .hierarchical = true },
	{ LIST("stacks", stacks, stack, stack_fields), .detail = DETAIL_STACKS },
	{ 0 },
};

const struct schema schema_host_counts[] = {
	{ "idle", .fields = no_fields, .counted = true, .offset = offsetof(struct sample, idle) },
	{ "unattributed", .fields = no_fields, .counted = true,
	  .offset = offsetof(struct sample, unattributed) },
	{ 0 },
};

#define ITEMS(name, type, rows, most)                            \
	{                                                        \
		name, sizeof(struct type), rows, .limit = (most) \
	}

const struct schema schema_sample = { "sample", .fields = sample_fields };
const struct schema schema_changes = ITEMS("changes", flat_change, change_fields, CODEC_LIST_LIMIT);
const struct schema schema_warnings =
	ITEMS("warnings", warning, warning_fields, CODEC_WARNING_LIMIT);
const struct schema schema_env = { "setup", .fields = env_fields };
const struct schema schema_env_cpus = ITEMS("cpus", env_cpu, env_cpu_fields, CPU_LIMIT);
const struct schema schema_env_events = ITEMS("events", env_event, env_event_fields, EVENT_LIMIT);
const struct schema schema_env_members =
	ITEMS("members", env_member, env_member_fields, SLOT_LIMIT);
