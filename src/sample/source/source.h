/*
 * Where samples come from: this host, a recording, or another cgperf.
 *
 * The consumer keeps the time. It asks for each sample, and gets exactly one for each request, in
 * order, covering everything since the one before. (A stream has its own pace, and ignores
 * requests.) The sink is called from the event loop only, never from inside a call made here, and
 * may call back into the source, but not free it.
 */
#pragma once

#include "base/error.h"
#include "sample/sample.h"

struct event_base;

typedef VEC(uint64_t) id_list;

/* What a consumer needs beyond each cgroup's counts. */
struct demand {
	uint32_t details;
	uint64_t detail_root;
	const char *stack_event; /* for DETAIL_STACKS; NULL for the best that the host has */
	bool patient;		 /* it will set `last`, which only its own profiler heeds */
	bool last;	/* the sample now asked for ends sampling, and waits for its symbols */
	uint32_t stats; /* STAT_BIT()s, to be read for each of `stat_cgroups` */
	id_list stat_cgroups;
	uint32_t groups; /* a bit for each of the env's groups that is to be counted, by its slot
			  */
};

struct sink {
	/*
	 * The sample is only lent. The first one describes the whole tree. Should the env later
	 * be incompatible with the one before, that sample starts afresh and does so too.
	 */
	void (*sample)(struct sink *sink, const struct sample *sample);
	/* The samples so far were background, unasked: the tree and any recent past. */
	void (*ready)(struct sink *sink);
	/* No sample follows, short of a seek. `error` is NULL at the end of a recording. */
	void (*end)(struct sink *sink, const struct error *error);
};

/*
 * Reads cgroup files for one consumer, apart from the samples and a slice at a time. Both kinds of
 * sweep stop once CLOCK_MONOTONIC has passed `until_ns`, and return true when they are complete.
 */
struct stat_reader {
	/* Takes the stats of a demand, without reading any. Sweeps start again. */
	void (*demand)(struct stat_reader *reader, const struct demand *demand);
	/* Takes a first read of the flows that have had none. */
	bool (*start_flows)(struct stat_reader *reader, uint64_t until_ns);
	/* Appends the stat values. */
	bool (*read)(struct stat_reader *reader, struct sample *sample, uint64_t until_ns);
	void (*free)(struct stat_reader *reader);
};

enum source_kind {
	SOURCE_LIVE,
	SOURCE_RECORDING,
	SOURCE_STREAM
};

struct source {
	const struct source_ops *ops;
	enum source_kind kind;
	uint64_t first_ns, last_ns; /* a recording's span, since the epoch */
};

struct source_ops {
	/* Background samples follow, then ready(). */
	void (*start)(struct source *source, struct event_base *loop, struct sink *sink);
	/* Ends the interval now; of a recording, takes the next one. */
	void (*request)(struct source *source);
	/*
	 * Copies what it needs. Stats and groups are read from now on. Details apply from the
	 * interval that the next request starts; a sample's `details` tell what could be had. May
	 * be NULL.
	 */
	void (*demand)(struct source *source, const struct demand *demand);
	/*
	 * Recordings only. Starts again as start() does: the whole tree, then a minute or so of
	 * background that ends with the sample that covers `time_ns`, then ready().
	 */
	void (*seek)(struct source *source, uint64_t time_ns);
	/*
	 * Around a stop of the process. While paused, it holds nothing that another cgperf would
	 * wait for; the next sample marks the gap. May be NULL.
	 */
	void (*pause)(struct source *source, bool paused);
	/* This host's own counters only. The reader is freed before the source. */
	struct stat_reader *(*open_stats)(struct source *source);
	void (*free)(struct source *source);
};
