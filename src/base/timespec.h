/*
 * Times in a recording as people type them: "10:15", "2:30pm UTC", "2026-03-02 10:15", ISO 8601,
 * "+5m" or "90s" from its start, "-30s" or "5m ago" from its end, "start", "end" and "now". A time
 * without a zone is local. `what` names the option, for the error, which is a usage error.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

/* Since the epoch. */
struct time_span {
	uint64_t first_ns, last_ns;
};

/* The result lies within `recording`: the minute in which that starts, say, means its start. */
int timespec_parse(const char *what, const char *text, struct time_span recording, uint64_t *ns,
		   struct error *error);
/* --from and --to; either may be NULL. The span is clipped, and refused if it is wholly outside. */
int timespec_parse_ends(const char *from, const char *to, struct time_span recording,
			struct time_span *span, struct error *error);
/* The same for "FROM..TO". An empty side is the start or the end. */
int timespec_parse_span(const char *what, const char *text, struct time_span recording,
			struct time_span *span, struct error *error);

enum {
	TIME_SIZE = 40
};

/* "250ms", "1s", "1.5s", "2m": as --delay takes it. */
void format_duration(char text[TIME_SIZE], uint64_t ns);
/* "10:15:04" or "2026-03-02 10:15:04", in local time. */
void format_clock(char text[TIME_SIZE], uint64_t time_ns, bool with_date);
