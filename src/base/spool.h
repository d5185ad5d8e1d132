/*
 * Output that never blocks the event loop, however long its terminal or pipe stays stalled.
 *
 * Between spool_capture() and spool_release() the descriptor leads to memory, so stdio and curses
 * write as usual. The loop then passes the bytes on. The owner bounds them, by writing no more
 * while the spool is busy.
 */
#pragma once

#include <stdbool.h>

struct event_base;
struct spool;

/*
 * NULL if `fd` cannot stall, as with a file, or cannot be spooled. Every function takes NULL.
 * `drained`, which may be NULL too, is called from the loop when the spool stops being busy.
 */
struct spool *spool_new(struct event_base *loop, int fd, void (*drained)(void *context),
			void *context);
/* Does nothing once the reader has gone, so that the writer meets that error itself. */
void spool_capture(struct spool *spool);
/* Flush any stream first. */
void spool_release(struct spool *spool);
bool spool_is_busy(const struct spool *spool);
/* Waits until everything is written, or the reader has gone. */
void spool_flush(struct spool *spool);
/* Flushes it first. */
void spool_free(struct spool *spool);
