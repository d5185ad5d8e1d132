/* Phrases that the screen and reports share. Allocated ones are printable. */
#pragma once

#include <stdio.h>

#include "base/timespec.h"
#include "model/analysis/cause.h"

/* Writes a label and one printable line, whatever that quotes. */
__attribute__((format(printf, 3, 4))) void format_line(FILE *stream, const char *label,
						       const char *format, ...);
/* Adds an item to an allocated list, which is NULL at first. */
__attribute__((format(printf, 3, 4))) void format_append(char **list, const char *separator,
							 const char *format, ...);
/* "2026-03-02T10:15:04.000Z". */
void format_utc(char text[TIME_SIZE], uint64_t time_ns);
/* The events as -e takes them; or only those counted under another's name, which may be "". */
char *format_events(const struct env *env, bool only_substitutes);

/* What there is to say of a cgroup. The texts are allocated and printable. */
struct judgement {
	char *change; /* "IPC down 27% since 10:14:31", or NULL */
	enum verdict verdict;
	char *evidence; /* NULL if there is no verdict to give */
};

struct judgement judgement_make(const struct rollup *rollup, const struct node *node, bool self);
void judgement_clear(struct judgement *judgement);
/* "IPC down 27% since 10:14:31", then the verdict and its evidence; "" if there is neither. */
char *format_finding(const struct rollup *rollup, const struct node *node, bool self);
/* False in the samples that a collector gives a user, whose idle and unattributed are withheld. */
bool format_host_known(const struct sample *sample);
/* Percent of all the counted CPUs' time. */
double format_host_pct(const struct sample *sample, uint64_t cpu_ns);

#define LOW_IPC 1.0

/* A sentence on what bounds a low IPC. NULL if it is not low, or that was not counted. */
char *format_bound(const struct metric_input *input);
