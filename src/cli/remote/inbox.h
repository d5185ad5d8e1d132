/*
 * Takes the relay's stream on the user's machine, and writes the -o file and the snapshots in it.
 * The other host is not trusted: it chooses no directory, and replaces no file but that of -o.
 */
#pragma once

#include <stdio.h>

#include "cli/options/options.h"

struct evbuffer;
struct store;

/* All zeros, with `options`, is a new one. */
struct inbox {
	const struct options *options;
	struct store *recording; /* the -o file of `record` */
	FILE *report;		 /* that of any other command, from its first byte on */
	VEC(char *) saved;	 /* the paths of snapshots */
};

/* Fails if the files could not be written, before anything is measured. It replaces nothing. */
int inbox_open(struct inbox *inbox, struct error *error);
/* Removes every whole file from `stream`, and writes it. */
int inbox_take(struct inbox *inbox, struct evbuffer *stream, struct error *error);
/* Lists the snapshots. Does not replace an earlier `result` of -1, or its error. */
int inbox_close(struct inbox *inbox, int result, struct error *error);
