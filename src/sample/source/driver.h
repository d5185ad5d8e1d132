/*
 * Drives a source for one consumer: holds its demand and its timer, asks for samples, and tells
 * what each one that comes is an answer to. The consumer embeds it, and decides only when to ask.
 */
#pragma once

#include "sample/source/source.h"

enum sample_role {
	SAMPLE_BACKGROUND, /* came unasked, before ready() */
	SAMPLE_PRIMER,	   /* covers time from before the demand that was last primed */
	SAMPLE_ANSWER,
};

struct driver;

/* All are called from the event loop. Only `sample` and `end` are required. */
struct driver_ops {
	/* These three are the sink's calls. */
	void (*sample)(struct driver *driver, const struct sample *sample, enum sample_role role);
	void (*ready)(struct driver *driver);
	void (*end)(struct driver *driver, const struct error *error);
	/* The time given to driver_wake_in() has passed. */
	void (*tick)(struct driver *driver);
	void (*signal)(struct driver *driver, int number);
};

/* Set `ops`, `source` and `loop`, and leave the rest zero. It owns neither source nor loop. */
struct driver {
	const struct driver_ops *ops;
	struct source *source;
	struct event_base *loop;
	struct demand demand; /* the consumer's to change, and then to send */
	bool ready;	      /* the background has come */
	bool awaited;	      /* no sample has come yet with the demand that was last primed */
	uint32_t outstanding; /* requests */
	uint32_t priming;     /* how many of those are for primers */
	struct sink sink;
	struct event *timer;
	VEC(struct event *) signals;
};

/* Starts the source. The caller then runs the loop. */
void driver_start(struct driver *driver);
void driver_watch_signal(struct driver *driver, int number);
void driver_clear(struct driver *driver);

void driver_send_demand(struct driver *driver);
void driver_request(struct driver *driver);
/* Does nothing while an answer is still to come, so that requests never pile up. */
void driver_request_if_idle(struct driver *driver);
/* Ends the interval now, so that the next has all that was demanded. Stops the timer. */
void driver_prime(struct driver *driver);
/* Recordings only. Background follows, and then ready() again. */
void driver_seek(struct driver *driver, uint64_t time_ns);
/* Replaces any earlier time. */
void driver_wake_in(struct driver *driver, uint64_t ns);
/* Stops the process, as Ctrl-Z does, with the source paused until it is continued. */
void driver_suspend(struct driver *driver);
