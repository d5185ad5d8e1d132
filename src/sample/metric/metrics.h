/*
 * The metric table, bound to what one env counts. A value is exact or NaN: it takes all of its
 * events from one group, and so from the same time, and nothing here estimates.
 *
 * A metric's id is its row in the table. After the table's come one for each of the schema's
 * numbers, and then two for each listed event.
 */
#pragma once

#include "sample/env.h"
#include "sample/metric/table.h"

struct metrics;

/* Counts, with what is needed to read them. */
struct metric_input {
	const struct counts *counts;
	uint64_t interval_ns; /* 0 if they were not measured at all */
	uint64_t absent;      /* the sample's */
	const struct metrics *metrics;
};

/* One event's count, and the CPU time that it covers. */
struct event_count {
	bool measured;
	uint64_t count, counted_ns;
};

struct metrics *metrics_new(const struct env *env);
/* Takes NULL. */
void metrics_free(struct metrics *metrics);

/* The row of the table, or of a number in the schema. NULL for any later id. */
const struct metric *metric_row(int id);
/* The id of the table's row with that key, which must exist. */
int metric_find(const char *key);
/* The ids of a listed event's rate, and of its count per thousand instructions. */
int metric_of_rate(int event);
int metric_of_ratio(int event);

/* `id` may be -1 in all of these, for a metric that no env counts. */
double metric_value(const struct metric_input *input, int id);
/* Whether the env has the events for it. */
bool metric_counted(const struct metrics *metrics, int id);
/* Whether it needs an event that was measured on no CPU, or a group that was never counted. */
bool metric_absent(const struct metric_input *input, int id);
/* What to put in a demand's `groups` to have it counted. */
uint32_t metric_groups(const struct metrics *metrics, int id);
/* Whether both envs count the same thing for it. */
bool metric_alike(const struct metrics *one, int one_id, const struct metrics *other, int other_id);
/* What is counted for the first event of its formula, as -e takes it; or NULL. */
const char *metric_first_event(const struct metrics *metrics, int id);

/* Whether one of the schema's plain numbers was measured. */
bool metric_has_number(const struct metric_input *input, int number);
/* Of a listed event: beside the others if it was counted with them, or else from a group. */
struct event_count metric_listed_count(const struct metric_input *input, int event);
/* Of any event, from the group that has counted it for the longest. */
struct event_count metric_member_count(const struct metric_input *input, const char *spec);
/* Whether that group has counts of some time in which the listed events lack the same. */
bool metric_took_turns(const struct metric_input *input, uint32_t group);
/* What reports call a member: the name of a listed event that counts the same, or its spec. */
const char *metric_member_name(const struct env *env, const struct env_member *member);
