/*
 * The schema: a row for each of a sample's numbers and lists. Summing, clearing, filtering, the
 * codec, what a tenant may see, and the reports' and the exporter's counts all loop over it.
 *
 * A name here is part of the recording format and of the sharing protocol, so it never changes.
 */
#pragma once

#include "sample/metric/table.h"
#include "sample/sample.h"

enum field_type {
	FIELD_U64,
	FIELD_CGROUP, /* a cgroup's id, which a filter maps */
	FIELD_U32,
	FIELD_I32,
	FIELD_BOOL,
	FIELD_SHORTFALL, /* counts.counted_ns, written as what it lacks of cpu_ns, which is small */
	FIELD_CHOICE,	 /* an enum, written by name */
	FIELD_TEXT,	 /* char *, or NULL */
	FIELD_STRING,	 /* char *; NULL is written as "" */
	FIELD_CHARS,	 /* an array of `most` bytes and a NUL */
};

/* What a sum makes of a field. */
enum merge {
	MERGE_NONE, /* it is left to sample_add(), or to the list's own `merge` */
	MERGE_KEY,  /* it orders the list; keys are a list's first fields */
	MERGE_ADD,
	MERGE_OR,
	MERGE_MAX,
	MERGE_LATEST, /* of text, the latest that is not empty */
};

struct field {
	const char *name;
	enum field_type type;
	size_t offset;
	enum merge merge;
	bool required;		    /* in a line of the codec */
	uint64_t most;		    /* the largest number or length; 0 for the type's own limit */
	const char *const *choices; /* ends with NULL */
	bool open; /* an entry of a list whose choice is not among them is skipped */
	/* Of a field of the sample itself: */
	bool tenants;		     /* a tenant may see it */
	uint32_t detail;	     /* it is dropped with this detail */
	const char *exported, *help; /* its counter in Prometheus */
};

/* A struct, or a list of them. */
struct schema {
	const char *name;
	size_t size;
	const struct field *fields; /* ends with a NULL name; a list's first one is required */
	size_t limit;		    /* entries in a list */
	bool counted;		    /* it holds a struct counts, at counts_offset */
	size_t counts_offset;
	/* Of a member of the sample. The items of such a list start with a cgroup's id. */
	size_t offset;
	uint32_t detail;      /* it is measured only when all of these are demanded */
	bool tenants;	      /* a tenant may see the entries of its own cgroups */
	bool hierarchical;    /* an entry covers its subtree, so it cannot stand for another */
	const char *reported; /* unless NULL, JSON lists each cgroup's own entries under this key */
	bool names_tasks;     /* so a subtree keeps it for its own cgroups alone */
	/* Unless NULL, the entries that is_added() are written under this name instead. */
	const char *added_name;
	bool (*is_added)(const void *item);
	void (*merge)(void *sum, const void *later); /* in place of the fields' rules */
	/* Unless 0, each cgroup keeps this many entries: those with the largest uint64_t there. */
	size_t kept, rank_offset;
};

/* One of the plain numbers at the start of a struct counts. */
struct number {
	const char *name;
	uint64_t missing;	     /* the bit that says it was not measured, or 0 */
	const char *exported, *help; /* its counter in Prometheus */
	struct metric column;	     /* unless it has no key; its formula names the number */
};

/* A change with its naming in place, since a schema does not follow pointers. */
struct flat_change {
	enum change_kind kind;
	uint64_t id, parent;
	char *name;
	struct naming naming; /* no title where there is none */
};

typedef VEC(struct flat_change) flat_change_list;

/* Any VEC(). */
struct __attribute__((may_alias)) any_list {
	void *at;
	size_t len, cap;
};

extern const struct number schema_numbers[NUMBER_COUNT];
extern const struct schema schema_sample, schema_changes, schema_warnings;
extern const struct schema schema_env, schema_env_cpus, schema_env_events, schema_env_members;
/* The sample's counts that are no cgroup's, and its lists. Both end with a NULL name. */
extern const struct schema schema_host_counts[], schema_lists[];

#define schema_each_list(list) for (const struct schema *list = schema_lists; list->name; list++)
#define schema_each_field(field, schema) \
	for (const struct field *field = (schema)->fields; field->name; field++)
#define schema_each_item(item, list, sample)                                                \
	for (char *item = sample_list(sample, list)->at,                                    \
		  *item##_end = item ? item + sample_list(sample, list)->len * (list)->size \
				     : NULL;                                                \
	     item != item##_end; item += (list)->size)

static inline struct any_list *sample_list(const struct sample *sample, const struct schema *list)
{
	return (struct any_list *)((const char *)sample + list->offset);
}

bool field_is_text(const struct field *field);
/* These take the struct that has the field. */
const char *field_text(const struct field *field, const void *item);
uint64_t field_number(const struct field *field, const void *item);
void field_set_number(const struct field *field, void *item, uint64_t number);
/* Copies the text, which may be NULL. */
void field_set_text(const struct field *field, void *item, const char *text);
void field_clear(const struct field *field, void *item);

bool schema_has_strings(const struct schema *schema);
/* Gives a shallow copy strings of its own. */
void schema_copy_strings(const struct schema *schema, void *item);
void schema_free_strings(const struct schema *schema, void *item);
size_t schema_string_bytes(const struct schema *list, const struct sample *sample);
int schema_compare(const struct schema *list, const void *a, const void *b);
void schema_merge(const struct schema *schema, void *sum, const void *later);
