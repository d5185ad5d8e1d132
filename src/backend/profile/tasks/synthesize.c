#include "backend/profile/tasks/synthesize.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

#include "backend/profile/tasks/maps.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/self.h"

#define TIMEOUT_NS (10 * NS_PER_S)

static void write_record(FILE *output, struct record head, const char *text)
{
	head.size = (uint32_t)strlen(text);
	if (head.size > PATH_MAX)
		return;
	fwrite(&head, sizeof(head), 1, output);
	fwrite(text, 1, head.size, output);
}

static bool read_comm(uint32_t pid, uint32_t tid, char comm[static COMM_SIZE])
{
	autofree char *path = xasprintf("/proc/%u/task/%u/comm", pid, tid);

	return file_read(AT_FDCWD, path, comm, COMM_SIZE) == 0;
}

/* The next entry that is a number, or 0. Takes NULL. */
static uint32_t next_id(DIR *directory)
{
	for (const struct dirent *entry; directory && (entry = readdir(directory));)
		if (entry->d_name[0] >= '1' && entry->d_name[0] <= '9')
			return (uint32_t)strtoul(entry->d_name, NULL, 10);
	return 0;
}

static void list_mappings(record_list *records, uint32_t pid, uint32_t tid)
{
	autofree char *path = xasprintf("/proc/%u/task/%u/maps", pid, tid), *line = NULL;
	struct record head = { .kind = RECORD_MAP, .pid = pid };
	FILE *file = fopen(path, "re");

	if (!file)
		return;
	head.region.mapped_ns = clock_ns(CLOCK_MONOTONIC);
	for (size_t size = 0; getline(&line, &size, file) > 0;) {
		line[strcspn(line, "\n")] = '\0';
		const char *name = maps_parse(line, &head.region);

		if (name)
			vec_push(records, record_with_text(head, name));
	}
	fclose(file);
}

/* Returns whether it has mappings. A first thread that has ended shows none, but the others do. */
static bool list_threads(record_list *records, uint32_t pid)
{
	autofree char *path = xasprintf("/proc/%u/task", pid);
	struct record head = { .kind = RECORD_COMM, .pid = pid };
	DIR *threads = opendir(path);
	char comm[COMM_SIZE];
	bool mapped = false;

	while ((head.tid = next_id(threads))) {
		const size_t before = records->len;

		if (!mapped)
			list_mappings(records, pid, head.tid);
		mapped |= records->len > before;
		if (head.tid != pid && read_comm(pid, head.tid, comm))
			vec_push(records, record_with_text(head, comm));
	}
	if (threads)
		closedir(threads);
	return mapped;
}

static void write_process(FILE *output, uint32_t pid)
{
	record_list records = { 0 };
	/* A zombie has nothing to say against what is known of its mappings. */
	const enum record_kind kind = list_threads(&records, pid) ? RECORD_EXEC : RECORD_COMM;
	struct record head = { .kind = kind, .pid = pid, .tid = pid };
	char comm[COMM_SIZE];

	if (read_comm(pid, pid, comm)) {
		head.time_ns = clock_ns(CLOCK_MONOTONIC);
		write_record(output, head, comm);
		vec_each(record, &records) {
			(*record)->time_ns = head.time_ns;
			write_record(output, **record, record_text(*record));
		}
		fflush(output);
	}
	record_list_free(&records);
}

static bool write_processes(const void *argument, int fd)
{
	const struct idmap *pids = argument;
	FILE *output = fdopen(fd, "w");
	DIR *all = pids ? NULL : opendir("/proc");

	if (!output || !self_owns_proc())
		return false;
	if (pids)
		idmap_each(slot, pids)
			write_process(output, (uint32_t)slot->id);
	for (uint32_t pid; (pid = next_id(all));)
		write_process(output, pid);
	return fclose(output) == 0;
}

struct helper *synthesize_start(const struct idmap *pids)
{
	return helper_start(write_processes, pids, TIMEOUT_NS);
}

void synthesize_read(const struct helper *helper, record_list *found)
{
	FILE *file = helper_read_output(helper);
	struct record head;
	char text[PATH_MAX];

	if (!file)
		return;
	while (fread(&head, sizeof(head), 1, file) == 1 && head.size <= sizeof(text) &&
	       fread(text, 1, head.size, file) == head.size)
		vec_push(found, record_new(head, text, head.size));
	fclose(file);
}

struct found_process {
	uint64_t read_ns, since_ns;
	const struct record *start;	     /* what happened at since_ns, or NULL */
	const struct record *head, *program; /* the first record found, and the first mapping */
	bool same;			     /* it ran that program at since_ns already */
};

static void find_starts(struct idmap *by_pid, const record_list *found, const record_list *queue)
{
	vec_each(record, found) {
		struct found_process *process =
			idmap_obtain(by_pid, (*record)->pid, sizeof(*process));

		process->read_ns = (*record)->time_ns;
		process->head = process->head ?: *record;
		if (!process->program && (*record)->kind == RECORD_MAP)
			process->program = *record;
	}
	vec_each(each, queue) {
		const struct record *record = *each;
		struct found_process *process = idmap_get(by_pid, record->pid);
		const bool starts = record->kind == RECORD_EXEC ||
				    (record->kind == RECORD_FORK && record->pid == record->tid);

		if (process && starts && record->time_ns <= process->read_ns &&
		    record->time_ns > process->since_ns) {
			process->since_ns = record->time_ns;
			process->start = record;
		}
	}
}

/* The record's process, if the record is of the time that the reading covers. */
static struct found_process *find_covering(const struct idmap *by_pid, const struct record *record)
{
	struct found_process *process = idmap_get(by_pid, record->pid);

	return process && record->time_ns >= process->since_ns &&
			       record->time_ns <= process->read_ns
		       ? process
		       : NULL;
}

static bool is_program(const struct found_process *process, const struct region *region)
{
	return process->program && process->program->region.start == region->start &&
	       process->program->region.inode == region->inode;
}

static bool was_known(const struct found_process *process, const struct processes *known)
{
	const struct record *start = process->start;
	const char *comm = record_text(process->head);

	if (start && start->kind == RECORD_EXEC)
		return !process->program && !strcmp(comm, record_text(start));
	const struct process *before =
		processes_find(known, start ? start->parent.pid : process->head->pid);

	if (!before)
		return false;
	/* A zombie has only its name to go by. A kernel thread changes its own. */
	if (!process->program)
		return !strcmp(comm, before->comm) ||
		       (!start && before->comm[0] && !before->maps.len);
	const struct mapping *mapping = maps_find(&before->maps, process->program->region.start);

	return mapping && is_program(process, &mapping->region);
}

static void find_same(const struct idmap *by_pid, const record_list *queue,
		      const struct processes *known)
{
	idmap_each(slot, by_pid)
		((struct found_process *)slot->value)->same =
			!known || was_known(slot->value, known);
	vec_each(record, queue) {
		struct found_process *process = find_covering(by_pid, *record);

		if (process && (*record)->kind == RECORD_MAP &&
		    is_program(process, &(*record)->region))
			process->same = true;
	}
}

/* The exec came at some time up to the reading, so until then neither program's names hold. */
static void blank_changed(const struct idmap *by_pid, record_list *queue, uint64_t order)
{
	vec_each(record, queue) {
		const struct found_process *process = find_covering(by_pid, *record);

		if (process && !process->same &&
		    ((*record)->kind == RECORD_MAP || (*record)->kind == RECORD_COMM))
			(*record)->time_ns = process->since_ns;
	}
	idmap_each(slot, by_pid) {
		const struct found_process *process = slot->value;
		const struct record blank = { .kind = RECORD_EXEC,
					      .pid = process->head->pid,
					      .tid = process->head->pid,
					      .time_ns = process->since_ns,
					      .order = order };

		if (!process->same)
			vec_push(queue, record_with_text(blank, ""));
	}
}

void synthesize_merge(record_list *found, record_list *queue, const struct processes *known)
{
	struct idmap by_pid = { 0 };
	/* After the rings' records of the same time, and those of any synthesis still queued. */
	uint64_t order = UINT64_MAX / 2;

	vec_each(record, queue)
		order = MAX(order, (*record)->order + 1);
	find_starts(&by_pid, found, queue);
	find_same(&by_pid, queue, known);
	blank_changed(&by_pid, queue, order++);
	vec_each(record, found) {
		const struct found_process *process = idmap_get(&by_pid, (*record)->pid);

		(*record)->time_ns = process->same ? process->since_ns : process->read_ns;
		(*record)->order = order++;
		vec_push(queue, *record);
	}
	vec_free(found);
	idmap_free(&by_pid, free);
}
