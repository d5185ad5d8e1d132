/* Reads a whole recording in the background, for the trouble that the timeline shows. */
#pragma once

#include "model/analysis/trouble.h"
#include "sample/source/source.h"

/* All zeros, but for the first three members, is one that has not started. */
struct survey {
	struct source *source; /* stays the caller's */
	struct trouble *trouble;
	void (*progress)(struct survey *survey); /* now and then, and at the end */
	struct sink sink;
	struct tree tree;
	uint64_t samples, told_ns;
	bool has_budgets, reading;
};

void survey_start(struct survey *survey, struct event_base *loop);
void survey_clear(struct survey *survey);
