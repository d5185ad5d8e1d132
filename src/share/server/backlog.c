#include "share/server/backlog.h"

#include <zstd.h>

#include "share/server/ledger.h"

enum {
	PAST_SECONDS = 300,
	SLOTS = 320, /* room for entries that are each a little short of a second */
};

/* A refresh that comes a moment early still makes an entry by itself. */
#define SHORTEST_NS (950 * NS_PER_MS)
#define LONGEST_NS (10 * NS_PER_S)

/* Accounts are mostly zeros, and are seldom read again, so they are kept compressed. */
struct entry {
	struct sample rest;
	void *packed;
	size_t packed_bytes, accounts;
	size_t bytes; /* of the whole sample, unpacked */
};

struct past {
	struct tree tree;	     /* as it was before the oldest entry */
	struct sample head;	     /* the setup and time that go with that tree */
	struct entry entries[SLOTS]; /* entry N is in slot N % SLOTS */
	uint64_t first, end;	     /* numbers of entries, from 1 */
	struct sample open;	     /* the entry that is still growing */
	uint64_t span_ns, dropped_ns;
	size_t bytes;
};

/* Takes the sample over. */
static struct entry pack(struct sample sample)
{
	account_list *accounts = &sample.tables[TABLE_CGROUPS];
	const size_t size = accounts->len * sizeof(*accounts->at), room = ZSTD_compressBound(size);
	autofree char *scratch = xreallocarray(NULL, room, 1);
	struct entry entry = {
		.packed_bytes = ZSTD_compress(scratch, room, accounts->at, size, 1),
		.accounts = accounts->len,
		.bytes = sample_bytes(&sample),
	};

	/* With that much room, it fails only for want of memory. */
	alloc_check(ZSTD_isError(entry.packed_bytes) ? NULL : scratch);
	entry.packed = memcpy(xcalloc(entry.packed_bytes, 1), scratch, entry.packed_bytes);
	vec_free(accounts);
	entry.rest = sample;
	return entry;
}

/* Adds it to `sample`. */
static void unpack(const struct entry *entry, struct sample *sample)
{
	struct sample whole = entry->rest;
	account_list *accounts = &whole.tables[TABLE_CGROUPS];

	vec_reserve(accounts, entry->accounts);
	accounts->len = entry->accounts;
	const size_t size = ZSTD_decompress(accounts->at, accounts->len * sizeof(*accounts->at),
					    entry->packed, entry->packed_bytes);

	alloc_check(ZSTD_isError(size) ? NULL : entry->packed);
	sample_add(sample, &whole);
	vec_free(accounts);
}

static void entry_clear(struct entry *entry)
{
	sample_clear(&entry->rest);
	free(entry->packed);
	*entry = (struct entry){ 0 };
}

struct past *past_new(void)
{
	struct past *past = xcalloc(1, sizeof(*past));

	past->first = past->end = 1;
	return past;
}

void past_free(struct past *past)
{
	for (size_t i = 0; i < SLOTS; i++)
		entry_clear(&past->entries[i]);
	sample_clear(&past->open);
	sample_clear(&past->head);
	tree_clear(&past->tree);
	free(past);
}

static void fold_into_tree(struct past *past, const struct sample *sample)
{
	past->dropped_ns += sample->interval_ns;
	ledger_apply(&past->tree, sample, past->dropped_ns + 1);
	sample_clear(&past->head);
	past->head = (struct sample){ .setup = setup_ref(sample->setup),
				      .time_ns = sample->time_ns,
				      .cpu_count = sample->cpu_count,
				      .absent = sample->absent };
}

static void drop_oldest(struct past *past)
{
	struct entry *entry = &past->entries[past->first++ % SLOTS];
	struct sample sample = { 0 };

	unpack(entry, &sample);
	fold_into_tree(past, &sample);
	past->bytes -= entry->bytes;
	past->span_ns -= sample.interval_ns;
	sample_clear(&sample);
	entry_clear(entry);
}

static bool is_complete(const struct sample *entry)
{
	const uint64_t affordable_ns = sample_bytes(entry) * (PAST_SECONDS * NS_PER_S / PAST_BYTES);

	return entry->interval_ns >= LONGEST_NS ||
	       (entry->interval_ns >= SHORTEST_NS && entry->interval_ns >= affordable_ns);
}

static bool is_overfull(const struct past *past)
{
	return past->end - past->first == SLOTS || past->bytes > PAST_BYTES ||
	       past->span_ns > PAST_SECONDS * NS_PER_S;
}

static void close_entry(struct past *past)
{
	past->bytes += sample_bytes(&past->open);
	past->span_ns += past->open.interval_ns;
	past->entries[past->end++ % SLOTS] = pack(past->open);
	past->open = (struct sample){ 0 };
	while (past->first < past->end && is_overfull(past))
		drop_oldest(past);
}

/* Borrows the sample's lists. */
static struct sample without_details(const struct sample *sample)
{
	struct sample plain = *sample;

	plain.details = 0;
	plain.stack_event = NULL;
	plain.tables[TABLE_CPUS] = plain.tables[TABLE_THREADS] = (account_list){ 0 };
	memset(&plain.waits, 0, sizeof(plain.waits));
	memset(&plain.readings, 0, sizeof(plain.readings));
	memset(&plain.stacks, 0, sizeof(plain.stacks));
	return plain;
}

void past_add(struct past *past, const struct sample *sample)
{
	const struct sample plain = without_details(sample);

	if (!past->head.setup) {
		fold_into_tree(past, sample);
		return;
	}
	sample_add(&past->open, &plain);
	if (is_complete(&past->open))
		close_entry(past);
}

static void describe(const struct past *past, bool again, uint64_t root, struct sample *sample)
{
	const struct node *node = root ? tree_find(&past->tree, root) : past->tree.root;

	sample_add(sample, &past->head);
	sample->gap = again;
	if (again)
		sample_change(sample, &(struct change){ .kind = CHANGE_RESET });
	if (node)
		tree_describe(node, sample);
}

bool past_next(const struct past *past, uint64_t *cursor, uint64_t root, struct sample *sample)
{
	if (*cursor < past->first) {
		describe(past, *cursor, root, sample);
		*cursor = past->first;
		return true;
	}
	if (*cursor < past->end)
		unpack(&past->entries[(*cursor)++ % SLOTS], sample);
	if (*cursor < past->end)
		return true;
	/* Joined to the newest entry, since alone it may be too short to mean anything. */
	sample_add(sample, &past->open);
	return false;
}
