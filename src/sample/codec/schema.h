/* The name and type of every field in a line. Renaming one needs a new CODEC_VERSION. */
#pragma once

#include "sample/codec/fields.h"

/* A change with its naming in place, since a shape does not follow pointers. */
struct flat_change {
	enum change_kind kind;
	uint64_t id, parent;
	char *name;
	struct naming naming; /* no title where there is none */
};

typedef VEC(struct flat_change) flat_change_list;

/* A member of struct sample. */
struct sample_part {
	struct shape shape;
	size_t offset;
};

extern const struct shape schema_sample, schema_env, schema_env_cpus, schema_env_events,
	schema_env_members, schema_changes, schema_warnings;
/* Both end with a NULL name. */
extern const struct sample_part schema_accounts[], schema_lists[];
