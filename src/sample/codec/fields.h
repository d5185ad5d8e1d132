/*
 * Structs to and from JSON, by a table of their fields. One struct is an object of values; an array
 * of them is an object of equally long columns, which is smaller and cheaper to parse than rows.
 * A field that is zero or NULL throughout is left out, unless it is required.
 */
#pragma once

#include "sample/codec/codec.h"

enum field_type {
	FIELD_U64,
	FIELD_U32,
	FIELD_I32,
	FIELD_BOOL,
	FIELD_SHORTFALL, /* counts.counted_ns, written as what it lacks of cpu_ns: nearly always 0
			  */
	FIELD_CHOICE,	 /* an enum, written by name */
	FIELD_TEXT,	 /* char *, or NULL */
	FIELD_STRING,	 /* char *; NULL is written as "" */
	FIELD_CHARS,	 /* an array of `most` bytes and a NUL */
};

struct field {
	const char *name;
	enum field_type type;
	size_t offset;
	bool required;
	uint64_t most;		    /* the largest number or length; 0 for the type's own limit */
	const char *const *choices; /* ends with NULL */
};

struct shape {
	const char *name;
	size_t size;
	size_t limit;		    /* entries in a list */
	const struct field *fields; /* ends with a NULL name; a list's first one is required */
	bool counted;		    /* it holds a struct counts, at counts_offset */
	size_t counts_offset;
};

/* Any VEC(), to be copied in and out with memcpy(). */
struct any_list {
	void *at;
	size_t len, cap;
};

/* `env` says which slots of a struct counts are in use. It may be NULL where there is none. */
void shape_write(const struct shape *shape, const void *item, const struct env *env,
		 json_t *object);
/* Adds the list to `parent` under the shape's name, unless it is empty. */
int shape_write_list(const struct shape *shape, const void *vec, const struct env *env,
		     json_t *parent, struct error *error);
/* Both fill what is zeroed. After a failure, the caller frees what was read so far. */
int shape_read(const struct shape *shape, const json_t *object, const struct env *env, void *item,
	       struct error *error);
int shape_read_list(const struct shape *shape, const json_t *parent, const struct env *env,
		    void *vec, struct error *error);
