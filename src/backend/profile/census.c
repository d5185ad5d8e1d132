#include "backend/profile/census.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "backend/profile/maps.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/self.h"

#define TIMEOUT_NS (10 * NS_PER_S)

static void put(FILE *output, struct record head, const char *text)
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

static void describe(FILE *output, uint32_t pid)
{
	record_list records = { 0 };
	/* A zombie has nothing to say against what is known of its mappings. */
	const enum record_kind kind = list_threads(&records, pid) ? RECORD_EXEC : RECORD_COMM;
	struct record head = { .kind = kind, .pid = pid, .tid = pid };
	char comm[COMM_SIZE];

	if (read_comm(pid, pid, comm)) {
		head.time_ns = clock_ns(CLOCK_MONOTONIC);
		put(output, head, comm);
		vec_each(record, &records) {
			(*record)->time_ns = head.time_ns;
			put(output, **record, record_text(*record));
		}
		fflush(output);
	}
	record_list_free(&records);
}

static bool take_census(const void *argument, int fd)
{
	const struct idmap *pids = argument;
	FILE *output = fdopen(fd, "w");
	DIR *all = pids ? NULL : opendir("/proc");

	if (!output || !self_owns_proc())
		return false;
	if (pids)
		idmap_each(slot, pids)
			describe(output, (uint32_t)slot->id);
	for (uint32_t pid; (pid = next_id(all));)
		describe(output, pid);
	return fclose(output) == 0;
}

struct helper *census_start(const struct idmap *pids)
{
	return helper_start(take_census, pids, TIMEOUT_NS);
}

void census_read(const struct helper *helper, record_list *found)
{
	/* Opened anew, for a position of its own. */
	autofree char *path = xasprintf("/proc/self/fd/%d", helper_output(helper));
	FILE *file = fopen(path, "re");
	struct record head;
	char text[PATH_MAX];

	if (!file)
		return;
	while (fread(&head, sizeof(head), 1, file) == 1 && head.size <= sizeof(text) &&
	       fread(text, 1, head.size, file) == head.size)
		vec_push(found, record_new(head, text, head.size));
	fclose(file);
}

struct dating {
	uint64_t read_ns, since_ns;
};

static bool starts_program(const struct record *record)
{
	return record->kind == RECORD_EXEC ||
	       (record->kind == RECORD_FORK && record->pid == record->tid);
}

void census_merge(record_list *found, record_list *queue)
{
	struct idmap datings = { 0 };
	uint64_t order = UINT64_MAX / 2;

	vec_each(record, found) {
		struct dating *dating = idmap_obtain(&datings, (*record)->pid, sizeof(*dating));

		dating->read_ns = (*record)->time_ns;
	}
	vec_each(each, queue) {
		const struct record *record = *each;
		struct dating *dating = idmap_get(&datings, record->pid);

		if (dating && starts_program(record) && record->time_ns <= dating->read_ns &&
		    record->time_ns > dating->since_ns)
			dating->since_ns = record->time_ns;
	}
	vec_each(record, found) {
		const struct dating *dating = idmap_get(&datings, (*record)->pid);

		(*record)->time_ns = dating->since_ns;
		(*record)->order = order++;
		vec_push(queue, *record);
	}
	vec_free(found);
	idmap_free(&datings, free);
}
