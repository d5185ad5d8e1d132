/*
 * Only threads that are there at the end of an interval can be read. The time of the others is
 * what their cgroup has beyond its threads, and goes to the key 0.
 */
#include "backend/proc/threads.h"

#include <sys/param.h>

#include "backend/proc/tasks.h"
#include "base/file.h"
#include "base/text.h"

#define CLOCK_TICK_NS (10 * NS_PER_MS)

struct proc_thread {
	uint64_t cgroup, cpu_ns;
};

void proc_threads_clear(struct proc_threads *threads)
{
	idmap_free(&threads->by_tid, free);
	threads->root = 0;
}

static uint32_t read_pid(uint32_t tid)
{
	const char *key = "Tgid:";
	autofree char *path = xasprintf("/proc/%u/status", tid);
	autofree char *line = file_find_line(AT_FDCWD, path, text_starts_with, key);

	return line ? (uint32_t)strtoul(line + strlen(key), NULL, 10) : 0;
}

static void add_account(struct sample *sample, uint64_t cgroup, uint64_t key, const char *comm,
			uint64_t cpu_ns)
{
	struct account *account = vec_add(&sample->threads);

	*account = (struct account){ cgroup, key, .counts = counts_of_time(cpu_ns) };
	memccpy(account->comm, comm, '\0', COMM_SIZE - 1);
}

/* Returns the time that it added. A thread that has moved in has none that is known to be here. */
static uint64_t add_thread(const struct proc_threads *threads, uint32_t tid,
			   const struct proc_thread *now, struct sample *sample)
{
	const struct proc_thread *before = idmap_get(&threads->by_tid, tid);
	struct task_stat stat, leader;

	if ((before && (before->cgroup != now->cgroup || before->cpu_ns >= now->cpu_ns)) ||
	    tasks_read_stat(tid, &stat) ||
	    (!before && stat.start_ns + CLOCK_TICK_NS < threads->read_ns))
		return 0;
	const uint64_t cpu_ns = now->cpu_ns - (before ? before->cpu_ns : 0);
	const uint32_t pid = read_pid(tid);

	if (!pid)
		return 0;
	add_account(sample, now->cgroup, THREAD_KEY(pid, tid), stat.comm, cpu_ns);
	/* A process has its main thread's name, whether or not that ran. */
	if (pid != tid && !tasks_read_stat(pid, &leader))
		add_account(sample, now->cgroup, THREAD_KEY(pid, pid), leader.comm, 0);
	return cpu_ns;
}

/* Adds to `sample` unless it is NULL. */
static void read_subtree(struct proc_threads *threads, const struct backend_context *context,
			 uint64_t root_id, struct sample *sample)
{
	const struct node *root = tree_find(context->tree, root_id);
	const uint64_t read_ns = clock_ns(CLOCK_BOOTTIME);
	struct idmap by_tid = { 0 };
	task_id_list tids = { 0 };

	node_each_below(node, root) {
		const struct account_span own = sample ? accounts_of(&sample->cgroups, node->id)
						       : (struct account_span){ 0 };
		uint64_t rest_ns = own.len ? own.at->counts.cpu_ns : 0;

		tasks_list(context->hierarchy, node, true, &tids);
		vec_each(tid, &tids) {
			autofree char *path = xasprintf("/proc/%u/schedstat", *tid);
			struct proc_thread thread = { .cgroup = node->id };

			if (idmap_get(&by_tid, *tid) ||
			    file_read_number(AT_FDCWD, path, &thread.cpu_ns))
				continue;
			*(struct proc_thread *)idmap_obtain(&by_tid, *tid, sizeof(thread)) = thread;
			const uint64_t cpu_ns =
				sample ? add_thread(threads, *tid, &thread, sample) : 0;

			rest_ns -= MIN(rest_ns, cpu_ns);
		}
		if (rest_ns)
			add_account(sample, node->id, 0, "", rest_ns);
	}
	vec_free(&tids);
	proc_threads_clear(threads);
	*threads = (struct proc_threads){ root ? root_id : 0, read_ns, by_tid };
}

void proc_threads_read(struct proc_threads *threads, const struct backend_context *context,
		       uint64_t next_root, struct sample *sample)
{
	if (threads->root) {
		sample->details |= DETAIL_THREADS;
		sample->detail_root = threads->root;
		sample_normalize(sample);
		read_subtree(threads, context, threads->root, sample);
	}
	if (!next_root)
		proc_threads_clear(threads);
	else if (next_root != threads->root)
		read_subtree(threads, context, next_root, NULL);
}
