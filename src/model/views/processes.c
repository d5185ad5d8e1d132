/* The processes that ran in a cgroup. */
#include <math.h>
#include <sys/param.h>

#include "model/views/view.h"

enum {
	OWN_STATE,
	OWN_USER,
	OWN_COMMAND,
};

static void add_process(account_list *list, uint64_t cgroup, uint32_t pid, const char *comm,
			struct counts counts)
{
	struct account *account = vec_add(list);

	*account = (struct account){ cgroup, THREAD_KEY(pid, pid), .counts = counts };
	memccpy(account->comm, comm, '\0', COMM_SIZE - 1);
}

/* What those leave of each cgroup's time goes to the key 0. */
static void gather_busiest(account_list *gathered, const struct rollup *rollup,
			   const struct query *query)
{
	const struct sample *sample = rollup->sample;
	account_list cgroups = { 0 };

	view_gather(&cgroups, &sample->cgroups, rollup, query);
	vec_each(own, &cgroups) {
		uint64_t rest_ns = own->counts.cpu_ns;

		for (size_t i = sample_seek(&sample->processes, own->cgroup);
		     i < sample->processes.len && sample->processes.at[i].cgroup == own->cgroup;
		     i++) {
			const struct busy_process *busy = &sample->processes.at[i];

			add_process(gathered, own->cgroup, busy->pid, busy->comm,
				    counts_of_time(busy->cpu_ns));
			rest_ns -= MIN(rest_ns, busy->cpu_ns);
		}
		add_process(gathered, own->cgroup, 0, "", counts_of_time(rest_ns));
	}
	vec_free(&cgroups);
}

/* Both lists are sorted by these two, with which their items start. */
struct process_key {
	uint64_t cgroup;
	uint32_t pid;
};

_Static_assert(offsetof(struct process_state, pid) == offsetof(struct process_key, pid) &&
		       offsetof(struct command_line, pid) == offsetof(struct process_key, pid),
	       "they start alike");

static int compare_keys(const void *key, const void *item)
{
	const struct process_key *a = key;
	struct process_key b;

	memcpy(&b, item, sizeof(b));
	return COMPARE(a->cgroup, b.cgroup) ?: COMPARE(a->pid, b.pid);
}

#define find_process(list, key)                                                                 \
	((list)->len ? bsearch(key, (list)->at, (list)->len, sizeof(*(list)->at), compare_keys) \
		     : NULL)

static void describe_row(const struct sample *sample, struct row *row)
{
	const struct process_key key = { row->node->id, THREAD_PID(row->id) };
	const struct process_state *process = find_process(&sample->process_states, &key);
	const struct command_line *command = find_process(&sample->commands, &key);

	row->own[OWN_STATE].text = process ? process->state : NULL;
	row->own[OWN_USER].text = process ? process->user : NULL;
	row->own[OWN_COMMAND].text = command ? command->text : NULL;
}

static void list_processes(struct table *table, const struct rollup *rollup,
			   const struct query *query)
{
	const struct sample *sample = rollup->sample;

	if (rollup_details(rollup, query->root, DETAIL_THREADS)) {
		view_gather(&table->storage.threads, &sample->threads, rollup, query);
	} else {
		gather_busiest(&table->storage.threads, rollup, query);
		table->banner = table->summary =
			"Only each cgroup's busiest processes were kept, with their CPU time.";
	}
	vec_each(process, &sample->process_states)
		if (query->all &&
		    table_covers(query, tree_find(&rollup->model->tree, process->cgroup)))
			add_process(&table->storage.threads, process->cgroup, process->pid,
				    process->comm, (struct counts){ 0 });
	vec_each(task, &table->storage.threads) {
		const uint32_t pid = THREAD_PID(task->key);

		/* A process has its main thread's name. */
		if (THREAD_TID(task->key) != pid) {
			task->key = THREAD_KEY(pid, pid);
			task->comm[0] = '\0';
		}
	}
	view_add_tasks(table, rollup, query);
	vec_each(row, &table->rows)
		describe_row(sample, row);
}

static struct query drill_process(const struct query *query, const struct row *row)
{
	return (struct query){ .by = BY_THREAD,
			       .root = query->root,
			       .pid = THREAD_PID(row->id),
			       .self = query->self };
}

static void write_process(struct field_writer *out, const struct row *row)
{
	out->count(out, "pid", THREAD_PID(row->id), row->id);
	out->text(out, "comm", row->label);
}

static double pid_value(const struct row *row)
{
	return row->id ? THREAD_PID(row->id) : NAN;
}

static const char *user_text(const struct row *row)
{
	return row->own[OWN_USER].text;
}

static const char *state_text(const struct row *row)
{
	return row->own[OWN_STATE].text;
}

const char *process_command(const struct row *row)
{
	return row->own[OWN_COMMAND].text;
}

static const struct column columns[] = {
	{
		.key = "pid",
		.title = "PID",
		.help = "Process id, as the host sees it",
		.unit = UNIT_WHOLE,
		.value = pid_value,
		.kinds = KIND(BY_PROCESS) | KIND(BY_THREAD),
		.ascending = true,
	},
	{
		.key = "user",
		.title = "USER",
		.help = "The process's effective user",
		.unit = UNIT_TEXT,
		.text = user_text,
		.width = 8,
		.priority = 5,
		.ascending = true,
	},
	{
		.key = "state",
		.title = "S",
		.help = "Its main thread's state: R running, S asleep, D uninterruptible, T stopped, Z zombie, X gone",
		.unit = UNIT_TEXT,
		.text = state_text,
		.width = 1,
		.priority = 5,
		.ascending = true,
	},
	{ 0 },
};

const struct view processes_view = {
	.name = "process",
	.plural = "processes",
	.title = "PROCESS",
	.breadcrumb = "processes",
	.empty = "No process ran here in this interval.",
	.key = 'p',
	.help = "Processes of the selection; by program; its CPUs",
	.hint = "procs",
	.rank = 4,
	.detail = DETAIL_THREADS,
	.usual_sort = "cpu_pct",
	.tasks = true,
	.of_processes = true,
	.summary_label = "Note:",
	.added_fields = "state,user,command",
	.short_names = true,
	.list = list_processes,
	.drill = drill_process,
	.write_fields = write_process,
	.columns = columns,
};
