/*
 * The backend that needs no privilege: CPU time from cpu.stat or cpuacct.usage. Each file covers a
 * subtree, so one that has not moved spares reading everything below it. What a cgroup used between
 * the last refresh and its removal is found only in its parent.
 */
#include <assert.h>
#include <ctype.h>
#include <errno.h>
#include <glob.h>
#include <sched.h>
#include <unistd.h>

#include "backend/backend.h"
#include "backend/balance.h"
#include "backend/host_time.h"
#include "backend/pmu/topology.h"
#include "base/file.h"

/* How far a child's file can be ahead of its parent's, for being read later. */
#define SKEW_NS (50 * NS_PER_MS)
#define NO_PARENT SIZE_MAX

/* A cgroup without one is taken to have used nothing yet. */
struct cpu_usage {
	uint64_t usage_ns;
	int64_t balance;
	bool unread; /* the last attempt failed, so `usage_ns` is stale */
};

struct walk_node {
	const struct node *node;
	size_t parent;
	bool measured;	  /* `grown_ns` is its file's growth over this interval */
	bool rebasing;	  /* no file in this subtree that is new to us started from zero just now */
	uint64_t most_ns; /* what it, and so any child, can have used */
	uint64_t grown_ns, children_ns;
};

struct files {
	struct backend backend;
	const struct backend_context *context;
	struct host_time host;
	cpu_list nohz_cpus;
	struct idmap usages;
	VEC(struct walk_node) visits; /* parents first */
	/* The true root's cpu.stat is sampled at ticks, too coarsely to subtract its children from.
	 */
	bool root_is_rest;
	uint32_t unreadable;
};

static int read_usage(const struct hierarchy *hierarchy, const struct node *node, uint64_t *ns)
{
	const int directory = hierarchy_open_same(hierarchy, node);
	const char *file = hierarchy->id ? "cpuacct.usage" : "cpu.stat";
	const char *key = hierarchy->id ? "" : "usage_usec ";
	char text[64];

	if (directory < 0)
		return directory;
	const int result = file_read(directory, file, text, sizeof(text));

	close(directory);
	if (result)
		return result;
	if (strncmp(text, key, strlen(key)) != 0 || !isdigit((unsigned char)text[strlen(key)]))
		return -EINVAL;
	*ns = strtoull(text + strlen(key), NULL, 10) * (hierarchy->id ? 1 : NS_PER_US);
	return 0;
}

/* Returns whether anything below it can have run. */
static bool read_visit(struct files *self, struct walk_node *visit)
{
	const uint64_t id = visit->node->id;
	const struct cpu_usage *known = idmap_get(&self->usages, id);
	uint64_t usage_ns = 0;
	const int result = read_usage(self->context->hierarchy, visit->node, &usage_ns);

	if (!result) {
		if (known) {
			/* cpuacct.usage falls when someone resets it. */
			visit->measured = !known->unread && usage_ns >= known->usage_ns;
		} else {
			/* More than its parent used shows that it is not new, and was only out of
			 * sight. */
			visit->measured =
				!visit->rebasing && usage_ns <= 2 * visit->most_ns + SKEW_NS;
		}
		visit->rebasing |= !visit->measured;
		if (visit->measured)
			visit->most_ns = visit->grown_ns = usage_ns - (known ? known->usage_ns : 0);
		if (!known && !usage_ns)
			return false;
	}
	struct cpu_usage *usage = idmap_obtain(&self->usages, id, sizeof(*usage));

	usage->usage_ns = usage_ns;
	usage->unread = result != 0;
	self->unreadable += result && result != -ENOENT && result != -ENODEV;
	return !visit->measured || visit->grown_ns;
}

/* The most that the kernel can be built for. */
enum {
	MOST_CPUS = 8192
};

/*
 * On a nohz_full CPU, the kernel adds a running thread's time to its cgroup's files only about
 * once a second. Reading that thread's stat file makes it do so at once, without interrupting it.
 */
static void update_nohz_threads(const cpu_list *cpus)
{
	glob_t threads;

	if (!cpus->len || glob("/proc/[0-9]*/task/[0-9]*", GLOB_NOSORT, NULL, &threads))
		return;
	for (size_t i = 0; i < threads.gl_pathc; i++) {
		const char *thread = threads.gl_pathv[i];
		cpu_set_t allowed[MOST_CPUS / CPU_SETSIZE];
		bool may_run_there = false;
		char unused[16];

		if (sched_getaffinity((pid_t)strtol(strrchr(thread, '/') + 1, NULL, 10),
				      sizeof(allowed), allowed))
			continue;
		vec_each(cpu, cpus)
			may_run_there |= CPU_ISSET_S(*cpu, sizeof(allowed), allowed);
		if (!may_run_there)
			continue;
		autofree char *path = xasprintf("%s/stat", thread);

		file_read(AT_FDCWD, path, unused, sizeof(unused));
	}
	globfree(&threads);
}

static void read_tree(struct files *self, bool first)
{
	update_nohz_threads(&self->nohz_cpus);
	host_time_mark(&self->host, clock_ns(CLOCK_MONOTONIC));
	self->unreadable = 0;
	self->visits.len = 0;
	*vec_add(&self->visits) = (struct walk_node){
		.node = self->context->tree->root,
		.parent = NO_PARENT,
		.rebasing = first,
		.most_ns = (self->host.after_ns - self->host.before_ns) * self->host.after.len,
	};
	for (size_t i = 0; i < self->visits.len; i++) {
		if ((i || !self->root_is_rest) && !read_visit(self, &self->visits.at[i]))
			continue;
		const struct walk_node parent = self->visits.at[i];
		const struct node *node = parent.node;

		node_each_child(child, node)
			if (!child->removed)
				*vec_add(&self->visits) =
					(struct walk_node){ .node = child,
							    .parent = i,
							    .rebasing = parent.rebasing,
							    .most_ns = parent.most_ns };
	}
}

static struct counts time_only(uint64_t cpu_ns)
{
	return (struct counts){ .cpu_ns = cpu_ns,
				.counted_ns = cpu_ns,
				.missing = MISSING_SWITCHES };
}

static void charge_cgroup(struct sample *sample, uint64_t cgroup, uint64_t cpu_ns)
{
	if (cpu_ns)
		*vec_add(&sample->cgroups) =
			(struct account){ .cgroup = cgroup, .counts = time_only(cpu_ns) };
}

static void files_read(struct backend *backend, struct sample *sample)
{
	struct files *self = container_of(backend, struct files, backend);

	vec_each(node, &self->context->tree->removed)
		if ((*node)->removed)
			free(idmap_take(&self->usages, (*node)->id));
	read_tree(self, false);
	for (size_t i = self->visits.len; i--;) {
		const struct walk_node *visit = &self->visits.at[i];
		struct cpu_usage *usage = idmap_get(&self->usages, visit->node->id);

		if (visit->measured && usage)
			charge_cgroup(
				sample, visit->node->id,
				balance_draw(&usage->balance, visit->grown_ns, visit->children_ns));
		if (visit->parent != NO_PARENT)
			self->visits.at[visit->parent].children_ns +=
				visit->measured ? visit->grown_ns : visit->children_ns;
	}
	const struct host_rest rest =
		host_time_divide(&self->host, &self->context->cpus, true, sample);

	if (self->root_is_rest)
		charge_cgroup(sample, self->context->tree->root->id, rest.busy_ns);
	sample->idle = time_only(rest.idle_ns);
	sample->unattributed = time_only(rest.steal_ns + (self->root_is_rest ? 0 : rest.busy_ns));
	sample->absent = MISSING_SWITCHES;
	if (self->unreadable)
		sample_warn(
			sample, "unreadable_cgroups",
			"the files of %u cgroups cannot be read; their time is in their parents",
			self->unreadable);
	if (sample->cpu_count != self->host.before.len || sample->cpu_count != self->host.after.len)
		sample_warn(sample, "cpu_hotplug",
			    "CPUs went offline or came online; idle covers only the others");
}

static void files_free(struct backend *backend)
{
	struct files *self = container_of(backend, struct files, backend);

	host_time_clear(&self->host);
	idmap_free(&self->usages, free);
	vec_free(&self->visits);
	vec_free(&self->nohz_cpus);
	free(self);
}

static int check_usable(const struct backend_context *context, bool root_is_rest,
			struct error *error)
{
	const struct hierarchy *hierarchy = context->hierarchy;
	uint64_t usage_ns;

	if (context->cpus_chosen)
		return error_set(error, "cgroup files do not split time by CPU; leave out -C, or "
					"count with sudo and --backend bpf");
	assert(hierarchy_has_cpu_file(context->mounted, hierarchy));
	errno = root_is_rest ? 0 : -read_usage(hierarchy, context->tree->root, &usage_ns);
	if (errno)
		return error_set(error, "cannot read CPU time in %s: %m; run it with sudo",
				 hierarchy->mount);
	return 0;
}

struct backend *backend_open_files(const struct backend_context *context, struct error *error)
{
	static const struct backend_ops ops = { .read = files_read, .free = files_free };
	const bool root_is_rest = !context->hierarchy->id && hierarchy_is_whole(context->hierarchy);

	if (check_usable(context, root_is_rest, error))
		return NULL;
	struct files *self = xcalloc(1, sizeof(*self));

	*self = (struct files){ .backend.ops = &ops,
				.context = context,
				.host.root = context->topology->root,
				.root_is_rest = root_is_rest };
	autofree char *path = xasprintf("%s/sys/devices/system/cpu/nohz_full", self->host.root);
	char text[4096];
	struct error ignored;

	if (file_read(AT_FDCWD, path, text, sizeof(text)) ||
	    parse_cpus("nohz_full", text, &self->nohz_cpus, &ignored))
		self->nohz_cpus.len = 0;
	read_tree(self, true);
	if (self->host.after.len)
		return &self->backend;
	files_free(&self->backend);
	error_set(error, "cannot read idle time from /proc/stat; mount /proc");
	return NULL;
}
