/* One helper's job: find the symbols of some code, give up privilege, and make a table of them. */
#pragma once

#include "backend/profile/helper.h"
#include "backend/profile/symbols/locate.h"
#include "backend/profile/symbols/symtab.h"

/* Changes whenever a file's contents do. */
struct file_version {
	uint64_t changed_ns, size;
};

struct load_request {
	enum code_kind kind;
	const char *path;
	struct dso_user user;
	struct file_version known; /* of the table that cgperf has */
	const struct hierarchy *hierarchy;
	const struct node *node; /* the user's cgroup, or NULL */
};

enum load_outcome {
	LOAD_MISSING,
	LOAD_UNCHANGED,
	LOAD_READ,
	LOAD_STILL_ROOT, /* the helper could not give up root, so it parsed nothing */
	LOAD_CRASHED,
	LOAD_TIMED_OUT,
	LOAD_NOT_STARTED,
	LOAD_OUTCOME_COUNT,
};

struct load_result {
	enum load_outcome outcome;
	struct file_version version;
	uint64_t since_ns; /* the file has had these contents since then, if not longer */
};

struct helper *load_start(const struct load_request *request);
/* For a helper that has stopped running, or NULL. Returns the table if the outcome is LOAD_READ. */
struct symtab *load_finish(struct helper *helper, struct load_result *result);
