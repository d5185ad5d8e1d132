/*
 * The parts of `cgperf doctor`. Each says what it found by trying it, through the code that every
 * other command uses. An answer of "no" comes with its cause and, where there is one, a remedy.
 */
#pragma once

#include <stdio.h>

#include "cli/options/options.h"
#include "sample/source/driver.h"

enum answer {
	ANSWER_FACT, /* neither good nor bad */
	ANSWER_YES,
	ANSWER_PARTLY,
	ANSWER_NO,
	ANSWER_PASSED,
	ANSWER_FAILED,
	ANSWER_UNCHECKED,
};

/* Where findings are written. All zeros, with `stream`, at first. */
struct findings {
	FILE *stream;
	bool begun;
	int failures;
	char last[1024]; /* the text of the latest finding, which the next need not repeat */
};

void findings_section(struct findings *findings, const char *title);
/* The text is "cause; remedy", like an error's, unless the answer is a good one or a fact. */
__attribute__((format(printf, 4, 5))) void findings_add(struct findings *findings,
							const char *subject, enum answer answer,
							const char *format, ...);

void doctor_host(struct findings *findings);
void doctor_watchdog(struct findings *findings);
void doctor_pressure(struct findings *findings);
void doctor_collector(struct findings *findings, const struct options *options);
/* Why the kernel would refuse BPF to root, as a remedy. */
const char *doctor_bpf_remedy(void);

/* Fails, having written nothing, if the options are wrong on any host or on this one. */
int doctor_check_options(const struct live_options *options, struct error *error);
/* Returns whether cgperf would start with these options. */
bool doctor_measures(struct findings *findings, const struct live_options *options);
/* Writes nothing unless hardware events are counted. */
void doctor_counters(struct findings *findings, const struct live_options *options);

/* A live source of this process's own, read one interval at a time. */
struct trial {
	struct driver driver;
	struct sample sample; /* the latest */
};

/* Opens it, and begins an interval with those details of the whole tree. Close it either way. */
int trial_open(struct trial *trial, const struct live_options *options, uint32_t details,
	       struct error *error);
/* Ends the interval, and begins one with those details. */
void trial_next(struct trial *trial, uint32_t details);
void trial_close(struct trial *trial);
/* Keeps this thread on one of the `chosen` CPUs; or, if there are none, where it is. */
bool trial_pin(const cpu_list *chosen);

enum {
	CACHE_LEVELS = 4
};

/* One loop of the selftest. */
struct loop_result {
	int level;	 /* the first cache that holds its ring; 0 if none does */
	double load_ns;	 /* by the thread's clock, which owes nothing to the counters */
	double clock_ns; /* the thread's CPU time, by that clock */
	double cpu_ns;	 /* the same, as cgperf measured it */
	double steal_ns; /* which only cgperf's figure includes */
	/* These are NaN if they were not measured. */
	double ipc, mpki, ghz;
	double instructions, misses; /* for each load */
};

struct loop_results {
	struct loop_result resident, chased;
	struct loop_result resident_beside, chased_beside; /* the same, as two threads on one CPU */
	struct loop_result levels[CACHE_LEVELS]; /* for caches after the first, in order */
	int level_count;
	const char *label;   /* the cache that the misses are said to be of, or NULL */
	const char *why_not; /* explains a figure that was not measured */
};

struct memory_room {
	uint64_t bytes;
	const char *limit; /* what allows no more */
};

void doctor_selftest(struct findings *findings, const struct live_options *options);
void doctor_check_loops(struct findings *findings, const struct loop_results *loops);
struct memory_room doctor_memory_room(void);
