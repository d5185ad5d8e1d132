/*
 * The symbol tables of the code that samples have hit, loaded by helpers as they are needed.
 *
 * A file can be rewritten, and its inode reused, between two runs of it. So a table names a frame
 * only if the file had those contents when the sample was taken, and was seen to have them at some
 * time after the process mapped it.
 */
#pragma once

#include "backend/profile/symbols/locate.h"

struct event_base;
struct objects;
struct object;

/* A place in a call stack. It keeps its object alive until frame_release(). */
struct frame {
	struct object *object; /* NULL if nothing is known of the address */
	uint64_t address;      /* in a file, the offset */
	uint64_t mapped_ns;
};

/* The arguments outlive it. */
struct objects *objects_new(const struct hierarchy *hierarchy, const struct tree *tree,
			    struct event_base *loop);
void objects_free(struct objects *objects);
struct frame objects_kernel_frame(struct objects *objects, uint64_t address);
/* `process` may be NULL. */
struct frame objects_user_frame(struct objects *objects, const struct process *process,
				const struct record *sample, uint64_t address);
/* Takes in the loads that have ended, and returns whether there were any. */
bool objects_collect(struct objects *objects);
/* Starts the loads that are due; in a `hurry`, all that a frame waits for. */
void objects_load(struct objects *objects, bool hurry);
/* Frees the tables that have not been used lately. */
void objects_sweep(struct objects *objects);
void objects_warn(const struct objects *objects, struct sample *sample);

/* Whether waiting would give it no better name. If not, a load is asked for. */
bool frame_settle(const struct frame *frame, uint64_t time_ns);
/* NULL if it has no name. A kernel module's function is followed by a tab and the module. */
const char *frame_function(const struct frame *frame, uint64_t time_ns);
const char *frame_object(const struct frame *frame);
/* Whether its address means the same in another run, and so is worth showing. */
bool frame_has_offset(const struct frame *frame);
void frame_release(struct frame *frame);
