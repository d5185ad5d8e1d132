/*
 * Every warning that this release raises, declared once. A code is a string in samples, recordings
 * and JSON, so one from a newer release passes through: it only has no traits here.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct sample;

struct warning {
	char *code, *message;
};

enum warning_trait {
	WARNING_LACK = 1 << 0,	 /* something is not to be had; the screen lists these first */
	WARNING_PUBLIC = 1 << 1, /* tells of the hardware and of no tenant, so any user sees it */
	WARNING_NO_EVENTS = 1 << 2, /* can explain an empty column of counts */
	WARNING_NO_WAITS = 1 << 3,  /* can explain an empty column of waits */
	WARNING_OF_TREE = 1 << 4,   /* some cgroups are out of sight */
	WARNING_OF_STACKS = 1 << 5, /* goes to stderr beside a profile that has no place for it */
	WARNING_OF_FILE = 1 << 6,   /* added by the reader of a recording, not recorded */
};

struct warning_info {
	const char *code;
	uint32_t traits;
	const char *meaning;
	const char *remedy; /* NULL if there is nothing to do */
};

extern const struct warning_info warning_table[];
extern const size_t warning_count;

bool warning_has(const struct warning *warning, enum warning_trait trait);
/* NULL if there is nothing to do, or the code is of a newer release. */
const char *warning_remedy(const struct warning *warning);

/* Replaces any warning with that code. */
__attribute__((format(printf, 3, 4))) void sample_warn(struct sample *sample, const char *code,
						       const char *format, ...);
/* Raises each of the warnings of another sample, or those with a trait. */
void sample_copy_warnings(struct sample *sample, const struct sample *from);
void sample_copy_warnings_with(struct sample *sample, const struct sample *from,
			       enum warning_trait trait);
/* The message of the warning with that code, or NULL. */
const char *sample_warning(const struct sample *sample, const char *code);
/* The message of the warning with that trait that comes first in the table, or NULL. */
const char *sample_warning_with(const struct sample *sample, enum warning_trait trait);
