/* Where reports go, in the format that was asked for. All zeros, with `options`, is a new one. */
#pragma once

#include <stdio.h>

#include "cli/options/options.h"
#include "report/prometheus/exporter.h"

struct output {
	const struct options *options;
	FILE *stream; /* without -o: stdout, unless it is set */
	bool opened;  /* `stream` is a file of ours */
	uint64_t reports;
	struct sample previous;	  /* what the last report's header said */
	struct exporter exporter; /* OpenMetrics' counters, over every report so far */
	char *replaced;		  /* the file that each report replaces, if there is no `stream` */
};

/* Replaces the file, so call it once the rest of the input is known to be good. */
int output_open(struct output *output, struct error *error);
/* Writes the model's newest interval, and flushes it. */
int output_write(struct output *output, const struct model *model, const struct display *display,
		 struct error *error);
/* Safe whether or not it was opened. Does not replace an earlier `result` of -1, or its error. */
int output_close(struct output *output, int result, struct error *error);
/* Flushes a stream, and words its failure: a full disk, a closed pipe. */
int output_check(FILE *stream, const char *name, struct error *error);
