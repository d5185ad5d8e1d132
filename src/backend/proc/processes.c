#include "backend/proc/processes.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "backend/proc/tasks.h"
#include "base/file.h"

/* Servers rewrite their command lines, and drop privileges after they start. */
#define REREAD_NS (5 * NS_PER_S)

struct known_process {
	struct task_stat stat;
	uint64_t read_ns;
	char *user, *command; /* either may be NULL */
};

struct process_pass {
	struct idmap *before, now;
	struct names *names;
	struct sample *sample;
	uint64_t now_ns;
};

static void free_process(void *pointer)
{
	struct known_process *process = pointer;

	free(process->user);
	free(process->command);
	free(process);
}

void proc_processes_clear(struct idmap *known)
{
	idmap_free(known, free_process);
}

/* The arguments joined by spaces. A kernel thread and a zombie have none. */
static char *read_command(uint32_t pid)
{
	autofree char *path = xasprintf("/proc/%u/cmdline", pid);
	const int fd = open(path, O_RDONLY | O_CLOEXEC);
	char text[COMMAND_LIMIT];

	if (fd < 0)
		return NULL;
	ssize_t length = read(fd, text, sizeof(text));

	close(fd);
	while (length > 0 && !text[length - 1])
		length--;
	for (ssize_t i = 0; i < length; i++)
		if (!text[i])
			text[i] = ' ';
	return length > 0 ? xstrndup(text, (size_t)length) : NULL;
}

static const struct known_process *obtain_process(struct process_pass *pass, uint32_t pid,
						  const struct task_stat *stat)
{
	struct known_process *process =
		idmap_take(pass->before, pid) ?: xcalloc(1, sizeof(*process));
	const bool same =
		process->stat.start_ns == stat->start_ns && !strcmp(process->stat.comm, stat->comm);
	const bool due = !same || pass->now_ns - process->read_ns >= REREAD_NS;
	autofree char *path = xasprintf("/proc/%u", pid);
	struct stat status;

	idmap_put(&pass->now, pid, process);
	process->stat = *stat;
	if (due) {
		free(process->user);
		process->user = fstatat(AT_FDCWD, path, &status, 0)
					? NULL
					: names_user(pass->names, status.st_uid);
		process->read_ns = pass->now_ns;
	}
	/* Reading it takes a lock that a process in state D may hold for as long as it is stuck. */
	const bool reads = (due || !process->command) && stat->state != 'D' &&
			   (pass->sample->details & DETAIL_COMMANDS);

	if (reads || !same) {
		free(process->command);
		process->command = reads ? read_command(pid) : NULL;
	}
	return process;
}

static void describe_process(struct process_pass *pass, uint64_t cgroup, uint32_t pid)
{
	struct sample *sample = pass->sample;
	const struct known_process *process = idmap_get(&pass->now, pid);
	struct process_state described = { cgroup, pid, .state = "X" };
	struct task_stat stat;
	const int result = process ? 0 : tasks_read_stat(pid, &stat);

	if (result && result != -ENOENT && result != -ESRCH)
		return;
	if (!result) {
		process = process ?: obtain_process(pass, pid, &stat);
		memcpy(described.comm, process->stat.comm, COMM_SIZE);
		described.state[0] = process->stat.state;
		described.user = xstrdup(process->user);
	}
	vec_push(&sample->process_states, described);
	if (process && process->command && (sample->details & DETAIL_COMMANDS))
		vec_push(&sample->commands,
			 ((struct command_line){ cgroup, pid, xstrdup(process->command) }));
}

void proc_processes_read(struct idmap *known, const struct backend_context *context,
			 struct names *names, uint32_t wanted, struct sample *sample)
{
	struct process_pass pass = { known, .names = names, .sample = sample,
				     .now_ns = clock_ns(CLOCK_MONOTONIC) };
	const struct node *root = tree_find(context->tree, sample->detail_root);
	task_id_list pids = { 0 };

	sample->details |= wanted & (DETAIL_COMMANDS | DETAIL_ASLEEP);
	vec_each(thread, &sample->threads)
		if (thread->key)
			describe_process(&pass, thread->cgroup, THREAD_PID(thread->key));
	vec_each(thread, &sample->thread_budgets) {
		const struct budget *budget = &thread->budget;

		if (budget_total_ns(budget) > budget->ns[PART_SLEEP] || budget->frozen_ns ||
		    budget->uninterruptible_ns)
			describe_process(&pass, thread->cgroup, THREAD_PID(thread->key));
	}
	node_each_below(node, wanted & DETAIL_ASLEEP ? root : NULL) {
		tasks_list(context->hierarchy, node, false, &pids);
		vec_each(pid, &pids)
			describe_process(&pass, node->id, *pid);
	}
	vec_free(&pids);
	proc_processes_clear(known);
	*known = pass.now;
}
