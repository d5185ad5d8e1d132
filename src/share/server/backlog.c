#include "share/server/backlog.h"

#include <assert.h>
#include <zstd.h>

#include "sample/cgroup/tree.h"
#include "sample/schema.h"

enum {
	BACKLOG_SECONDS = 300,
	SLOTS = 320, /* room for entries that are each a little short of a second */
};

/* A refresh that comes a moment early still makes an entry by itself. */
#define SHORTEST_NS (950 * NS_PER_MS)
#define LONGEST_NS (10 * NS_PER_S)

/* Accounts and budgets are mostly zeros, and are seldom read again, so they are kept compressed. */
struct packed_list {
	void *data;
	size_t bytes, items;
};

struct backlog_entry {
	struct sample rest;
	struct packed_list cgroups, budgets;
	size_t bytes; /* of the whole sample, unpacked */
};

struct backlog {
	struct tree tree;		     /* as it was before the oldest entry */
	struct sample head;		     /* the env and time that go with that tree */
	struct backlog_entry entries[SLOTS]; /* entry N is in slot N % SLOTS */
	uint64_t first, end;		     /* numbers of entries, from 1 */
	struct sample open;		     /* the entry that is still growing */
	uint64_t span_ns;
	size_t bytes;
};

/* Leaves the list empty. */
static struct packed_list pack_list(void *vec, size_t item_size)
{
	struct any_list *list = vec;
	const size_t size = list->len * item_size, room = ZSTD_compressBound(size);
	autofree char *scratch = xreallocarray(NULL, room, 1);
	struct packed_list packed = { .bytes = ZSTD_compress(scratch, room, list->at, size, 1),
				      .items = list->len };

	/* With that much room, it fails only for want of memory. */
	alloc_check(ZSTD_isError(packed.bytes) ? NULL : scratch);
	packed.data = memcpy(xcalloc(packed.bytes, 1), scratch, packed.bytes);
	vec_free(list);
	return packed;
}

static void unpack_list(const struct packed_list *packed, void *vec, size_t item_size)
{
	struct any_list *list = vec;

	*list = (struct any_list){ xreallocarray(NULL, packed->items + 1, item_size), packed->items,
				   packed->items };
	const size_t size =
		ZSTD_decompress(list->at, list->len * item_size, packed->data, packed->bytes);

	alloc_check(ZSTD_isError(size) ? NULL : packed->data);
}

/* Takes the sample over. */
static struct backlog_entry pack_entry(struct sample sample)
{
	struct backlog_entry entry = { .bytes = sample_bytes(&sample) };

	entry.cgroups = pack_list(&sample.cgroups, sizeof(struct account));
	entry.budgets = pack_list(&sample.budgets, sizeof(struct budget_account));
	entry.rest = sample;
	return entry;
}

/* Adds it to `sample`. */
static void unpack_entry(const struct backlog_entry *entry, struct sample *sample)
{
	struct sample whole = entry->rest;

	unpack_list(&entry->cgroups, &whole.cgroups, sizeof(struct account));
	unpack_list(&entry->budgets, &whole.budgets, sizeof(struct budget_account));
	sample_add(sample, &whole);
	vec_free(&whole.cgroups);
	vec_free(&whole.budgets);
}

static void entry_clear(struct backlog_entry *entry)
{
	sample_clear(&entry->rest);
	free(entry->cgroups.data);
	free(entry->budgets.data);
	*entry = (struct backlog_entry){ 0 };
}

struct backlog *backlog_new(void)
{
	struct backlog *backlog = xcalloc(1, sizeof(*backlog));

	backlog->first = backlog->end = 1;
	return backlog;
}

void backlog_free(struct backlog *backlog)
{
	for (size_t i = 0; i < SLOTS; i++)
		entry_clear(&backlog->entries[i]);
	sample_clear(&backlog->open);
	sample_clear(&backlog->head);
	tree_clear(&backlog->tree);
	free(backlog);
}

static void fold_into_tree(struct backlog *backlog, const struct sample *sample)
{
	tree_follow(&backlog->tree, sample);
	sample_clear(&backlog->head);
	backlog->head = (struct sample){ .env = env_ref(sample->env),
					 .time_ns = sample->time_ns,
					 .cpu_count = sample->cpu_count,
					 .absent = sample->absent };
}

static void close_entry(struct backlog *backlog)
{
	assert(backlog->end - backlog->first < SLOTS);
	backlog->bytes += sample_bytes(&backlog->open);
	backlog->span_ns += backlog->open.interval_ns;
	backlog->entries[backlog->end++ % SLOTS] = pack_entry(backlog->open);
	backlog->open = (struct sample){ 0 };
	while (backlog->first < backlog->end &&
	       (backlog->end - backlog->first == SLOTS || backlog->bytes > BACKLOG_BYTES ||
		backlog->span_ns > BACKLOG_SECONDS * NS_PER_S)) {
		struct backlog_entry *entry = &backlog->entries[backlog->first++ % SLOTS];
		struct sample sample = { 0 };

		unpack_entry(entry, &sample);
		fold_into_tree(backlog, &sample);
		backlog->bytes -= entry->bytes;
		backlog->span_ns -= sample.interval_ns;
		sample_clear(&sample);
		entry_clear(entry);
	}
}

void backlog_add(struct backlog *backlog, const struct sample *sample)
{
	struct sample plain = sample_without_lists(sample);

	plain.cgroups = sample->cgroups;
	plain.details = sample->details & DETAIL_BUDGET ? DETAILS_UNROOTED : 0;
	schema_each_list(list)
		if (list->detail && !(list->detail & ~plain.details))
			*sample_list(&plain, list) = *sample_list(sample, list);
	if (!backlog->head.env) {
		fold_into_tree(backlog, sample);
		return;
	}
	sample_add(&backlog->open, &plain);
	const uint64_t open_ns = backlog->open.interval_ns;
	const uint64_t affordable_ns =
		sample_bytes(&backlog->open) * (BACKLOG_SECONDS * NS_PER_S / BACKLOG_BYTES);

	if (open_ns >= LONGEST_NS || (open_ns >= SHORTEST_NS && open_ns >= affordable_ns))
		close_entry(backlog);
}

bool backlog_next(const struct backlog *backlog, uint64_t *cursor, uint64_t root,
		  struct sample *sample)
{
	if (*cursor < backlog->first) {
		const struct node *node =
			root ? tree_find(&backlog->tree, root) : backlog->tree.root;

		sample_add(sample, &backlog->head);
		sample->gap = *cursor > 0;
		if (sample->gap)
			sample_change(sample, &(struct change){ .kind = CHANGE_RESET });
		if (node)
			tree_describe(node, sample);
		*cursor = backlog->first;
		return true;
	}
	if (*cursor < backlog->end)
		unpack_entry(&backlog->entries[(*cursor)++ % SLOTS], sample);
	if (*cursor < backlog->end)
		return true;
	/* Joined to the newest entry, since alone it may be too short to mean anything. */
	sample_add(sample, &backlog->open);
	return false;
}
