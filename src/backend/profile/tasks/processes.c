#include "backend/profile/tasks/processes.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

struct process *process_ref(struct process *process)
{
	process->references++;
	return process;
}

void process_unref(struct process *process)
{
	if (!process || --process->references > 0)
		return;
	idmap_free(&process->comms, free);
	maps_free(&process->maps);
	free(process);
}

void processes_clear(struct processes *processes)
{
	idmap_each(slot, &processes->by_pid)
		process_unref(slot->value);
	idmap_free(&processes->by_pid, NULL);
}

struct process *processes_find(const struct processes *processes, uint32_t pid)
{
	return idmap_get(&processes->by_pid, pid);
}

const char *process_comm(const struct process *process, uint32_t tid)
{
	if (!process)
		return NULL;
	return idmap_get(&process->comms, tid) ?: (process->comm[0] ? process->comm : NULL);
}

static struct process *obtain_process(struct processes *processes, uint32_t pid)
{
	struct process *process = idmap_obtain(&processes->by_pid, pid, sizeof(*process));

	if (!process->serial)
		*process = (struct process){ .references = 1,
					     .pid = pid,
					     .serial = ++processes->serial };
	process->dead = false;
	return process;
}

static struct process *unshare_process(struct processes *processes, struct process *shared)
{
	struct process *process = xcalloc(1, sizeof(*process));

	*process = *shared;
	process->references = 1;
	process->maps = maps_copy(&shared->maps);
	shared->comms = (struct idmap){ 0 };
	idmap_put(&processes->by_pid, process->pid, process);
	process_unref(shared);
	return process;
}

static void set_comm(struct process *process, uint32_t tid, const char *comm)
{
	char *text =
		tid == process->pid ? process->comm : idmap_obtain(&process->comms, tid, COMM_SIZE);

	snprintf(text, COMM_SIZE, "%s", comm);
}

static void apply_fork(struct processes *processes, const struct record *record)
{
	const bool is_thread = record->pid != record->tid;

	if (!is_thread)
		process_unref(idmap_take(&processes->by_pid, record->pid));
	const struct process *parent = processes_find(processes, record->parent.pid);
	struct process *process = obtain_process(processes, record->pid);
	autofree char *comm = xstrdup(process_comm(parent, record->parent.tid));

	if (comm)
		set_comm(process, record->tid, comm);
	if (is_thread)
		return;
	process->ancestors[0] = record->parent.pid;
	if (parent) {
		memcpy(process->ancestors + 1, parent->ancestors,
		       (ANCESTOR_COUNT - 1) * sizeof(*parent->ancestors));
		process->maps = maps_copy(&parent->maps);
	}
}

void processes_apply(struct processes *processes, const struct record *record)
{
	/* Every task outside our PID namespace has this one. */
	if (!record->pid)
		return;
	if (record->kind == RECORD_FORK) {
		apply_fork(processes, record);
		return;
	}
	struct process *process = obtain_process(processes, record->pid);

	if (process->references > 1 && (record->kind == RECORD_EXEC || record->kind == RECORD_MAP))
		process = unshare_process(processes, process);
	if (record->kind == RECORD_EXEC) {
		maps_free(&process->maps);
		idmap_free(&process->comms, free);
		set_comm(process, process->pid, record_text(record));
	} else if (record->kind == RECORD_COMM) {
		set_comm(process, record->tid, record_text(record));
	} else if (record->kind == RECORD_MAP) {
		maps_add(&process->maps, &record->region, record_text(record));
	} else if (record->kind == RECORD_EXIT) {
		free(idmap_take(&process->comms, record->tid));
	}
}

/* Exit records will not do: a task is sampled after its own, and other threads may live on. */
void processes_sweep(struct processes *processes)
{
	VEC(uint32_t) gone = { 0 };

	idmap_each(slot, &processes->by_pid) {
		struct process *process = slot->value;

		if (process->dead)
			vec_push(&gone, process->pid);
		else
			process->dead = (pid_t)process->pid < 0 ||
					(getpgid((pid_t)process->pid) < 0 && errno == ESRCH);
	}
	vec_each(pid, &gone)
		process_unref(idmap_take(&processes->by_pid, *pid));
	vec_free(&gone);
}
