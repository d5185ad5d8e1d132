#include "sample/codec/schema.h"

#include "base/parse.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "pid and tid are the halves of a key");
_Static_assert(STAT_COUNT == 16 && LABEL_COUNT == 5, "each needs a name in this file");

#define OPTIONAL(name, kind, type, member) name, kind, offsetof(struct type, member), .required = 0
#define REQUIRED(name, kind, type, member) name, kind, offsetof(struct type, member), .required = 1
#define LIST(name, type, table) \
	name, sizeof(struct type), .limit = CODEC_LIST_LIMIT, .fields = (table)
#define ACCOUNTS(name, table) \
	LIST(name, account, table), .counted = true, offsetof(struct account, counts)

static const char *const change_kinds[] = {
	[CHANGE_PUT] = "put",
	[CHANGE_REMOVE] = "remove",
	[CHANGE_RESET] = "reset",
	NULL,
};

static const char *const stats[STAT_COUNT + 1] = {
	[STAT_THROTTLED_NS] = "throttled_ns",
	[STAT_CPU_PRESSURE_NS] = "cpu_pressure_ns",
	[STAT_MEMORY_PRESSURE_NS] = "memory_pressure_ns",
	[STAT_IO_PRESSURE_NS] = "io_pressure_ns",
	[STAT_IO_READ_BYTES] = "io_read_bytes",
	[STAT_IO_WRITE_BYTES] = "io_write_bytes",
	[STAT_CPU_LIMIT] = "cpu_limit",
	[STAT_CPU_WEIGHT] = "cpu_weight",
	[STAT_MEMORY_BYTES] = "memory_bytes",
	[STAT_MEMORY_LIMIT_BYTES] = "memory_limit_bytes",
	[STAT_TASKS] = "tasks",
	[STAT_MEMORY_HIGH_BYTES] = "memory_high_bytes",
	[STAT_MEMORY_WORKING_SET_BYTES] = "memory_working_set_bytes",
	[STAT_CPUSET_CPUS] = "cpuset_cpus",
	[STAT_EFFECTIVE_CPU_LIMIT] = "effective_cpu_limit",
	[STAT_EFFECTIVE_MEMORY_LIMIT_BYTES] = "effective_memory_limit_bytes",
};

static const struct field no_fields[] = { { 0 } };

static const struct field sample_fields[] = {
	{ REQUIRED("time_ns", FIELD_U64, sample, time_ns) },
	{ REQUIRED("interval_ns", FIELD_U64, sample, interval_ns) },
	{ OPTIONAL("gap", FIELD_BOOL, sample, gap) },
	{ OPTIONAL("cpu_count", FIELD_U32, sample, cpu_count) },
	{ OPTIONAL("offline_ns", FIELD_U64, sample, offline_ns) },
	{ OPTIONAL("absent", FIELD_U64, sample, absent) },
	{ OPTIONAL("blind_depth", FIELD_U32, sample, blind_depth) },
	{ OPTIONAL("details", FIELD_U32, sample, details) },
	{ OPTIONAL("detail_root", FIELD_U64, sample, detail_root) },
	{ OPTIONAL("steal_ns", FIELD_U64, sample, steal_ns) },
	{ OPTIONAL("cost_ns", FIELD_U64, sample, cost_ns) },
	{ OPTIONAL("lost_changes", FIELD_U64, sample, lost_changes) },
	{ OPTIONAL("lost_stacks", FIELD_U64, sample, lost_stacks) },
	{ OPTIONAL("stack_event", FIELD_TEXT, sample, stack_event) },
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

static const struct field change_fields[] = {
	{ REQUIRED("kind", FIELD_CHOICE, flat_change, kind), .choices = change_kinds },
	{ REQUIRED("id", FIELD_U64, flat_change, id) },
	{ OPTIONAL("parent", FIELD_U64, flat_change, parent) },
	{ OPTIONAL("name", FIELD_TEXT, flat_change, name) },
	{ OPTIONAL("title", FIELD_TEXT, flat_change, naming.title) },
	{ OPTIONAL("runtime", FIELD_TEXT, flat_change, naming.labels[LABEL_RUNTIME]) },
	{ OPTIONAL("namespace", FIELD_TEXT, flat_change, naming.labels[LABEL_NAMESPACE]) },
	{ OPTIONAL("pod", FIELD_TEXT, flat_change, naming.labels[LABEL_POD]) },
	{ OPTIONAL("container", FIELD_TEXT, flat_change, naming.labels[LABEL_CONTAINER]) },
	{ OPTIONAL("workload", FIELD_TEXT, flat_change, naming.labels[LABEL_WORKLOAD]) },
	{ 0 },
};

static const struct field warning_fields[] = {
	{ REQUIRED("code", FIELD_STRING, warning, code) },
	{ REQUIRED("message", FIELD_STRING, warning, message) },
	{ 0 },
};

static const struct field cgroup_fields[] = {
	{ REQUIRED("id", FIELD_U64, account, cgroup) },
	{ 0 },
};

static const struct field cpu_fields[] = {
	{ REQUIRED("id", FIELD_U64, account, cgroup) },
	{ REQUIRED("cpu", FIELD_U64, account, key), .most = CPU_LIMIT - 1 },
	{ 0 },
};

static const struct field thread_fields[] = {
	{ REQUIRED("id", FIELD_U64, account, cgroup) },
	{ "pid", FIELD_U32, offsetof(struct account, key) + sizeof(uint32_t), .required = true },
	{ REQUIRED("tid", FIELD_U32, account, key) },
	{ REQUIRED("comm", FIELD_CHARS, account, comm), .most = COMM_SIZE - 1 },
	{ 0 },
};

static const struct field wait_fields[] = {
	{ REQUIRED("id", FIELD_U64, wait, cgroup) },
	{ REQUIRED("holder", FIELD_U64, wait, holder) },
	{ REQUIRED("wait_ns", FIELD_U64, wait, wait_ns) },
	{ REQUIRED("preemptions", FIELD_U64, wait, preemptions) },
	{ 0 },
};

static const struct field stat_value_fields[] = {
	{ REQUIRED("id", FIELD_U64, stat_value, cgroup) },
	{ REQUIRED("gauge", FIELD_CHOICE, stat_value, stat), .choices = stats },
	{ REQUIRED("value", FIELD_U64, stat_value, value) },
	{ OPTIONAL("span_ns", FIELD_U64, stat_value, span_ns) },
	{ 0 },
};

static const struct field stack_fields[] = {
	{ REQUIRED("id", FIELD_U64, stack, cgroup) },
	{ REQUIRED("frames", FIELD_STRING, stack, frames), .most = CODEC_STACK_LIMIT },
	{ REQUIRED("count", FIELD_U64, stack, count) },
	{ 0 },
};

const struct shape schema_sample = { "sample", .fields = sample_fields };
const struct shape schema_env = { "setup", .fields = env_fields };
const struct shape schema_env_cpus = { "cpus", sizeof(struct env_cpu), CPU_LIMIT,
				       .fields = env_cpu_fields };
const struct shape schema_env_events = { "events", sizeof(struct env_event), EVENT_LIMIT,
					 .fields = env_event_fields };
const struct shape schema_env_members = { "members", sizeof(struct env_member), SLOT_LIMIT,
					  .fields = env_member_fields };
const struct shape schema_changes = { LIST("changes", flat_change, change_fields) };
const struct shape schema_warnings = { "warnings", sizeof(struct warning), CODEC_WARNING_LIMIT,
				       .fields = warning_fields };

const struct sample_part schema_accounts[] = {
	{ { "idle", .fields = no_fields, .counted = true }, offsetof(struct sample, idle) },
	{ { "unattributed", .fields = no_fields, .counted = true },
	  offsetof(struct sample, unattributed) },
	{ { 0 }, 0 },
};

const struct sample_part schema_lists[] = {
	{ { ACCOUNTS("cgroups", cgroup_fields) }, offsetof(struct sample, tables[TABLE_CGROUPS]) },
	{ { ACCOUNTS("cpus", cpu_fields) }, offsetof(struct sample, tables[TABLE_CPUS]) },
	{ { ACCOUNTS("threads", thread_fields) }, offsetof(struct sample, tables[TABLE_THREADS]) },
	{ { LIST("waits", wait, wait_fields) }, offsetof(struct sample, waits) },
	{ { LIST("readings", stat_value, stat_value_fields) },
	  offsetof(struct sample, stat_values) },
	{ { LIST("stacks", stack, stack_fields) }, offsetof(struct sample, stacks) },
	{ { 0 }, 0 },
};
