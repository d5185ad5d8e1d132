/* Choosing the part to play, and opening the source that plays it. All zeros is no part. */
#pragma once

#include "share/share.h"

enum part_kind {
	PART_NONE,
	PART_VIEWER,
	PART_COLLECTOR,
	PART_CANDIDATE, /* alone, until the socket is free */
	PART_ALONE,
};

struct part {
	enum part_kind kind;
	struct source *source; /* not yet started */
	char *why_alone;       /* NULL unless the user should be told */
	bool rejoins;	       /* it is alone only for want of a collector that answers */
};

/* In all of these, options->socket is not NULL. */
bool part_may_collect(const struct share_options *options);
int part_choose(struct part *part, const struct share_options *options, struct error *error);
/* Counts alone, because the collector `complaint`. */
int part_secede(struct part *part, const struct share_options *options, const char *complaint,
		struct error *error);
/* For one that has been a viewer: if it cannot take over, it says so and waits for a collector. */
void part_await_collector(struct part *part, const struct share_options *options);
/* Makes a candidate the collector, if the socket has come free. */
void part_claim(struct part *part, const struct share_options *options);
/* Becomes a viewer if a collector answers at once; else does nothing, and returns false. */
bool part_rejoin(struct part *part, const struct share_options *options);
/* Once its source is ready: fails if that has turned out unable to play a part that it must. */
int part_confirm(struct part *part, const struct share_options *options, struct error *error);
void part_clear(struct part *part);
