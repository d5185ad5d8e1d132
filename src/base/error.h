/*
 * A failure on its way to the user. The message is one line, "cause; remedy", in lower case and
 * without a full stop. It may quote untrusted names: error_log() makes them printable.
 */
#pragma once

#include <stdbool.h>

enum exit_status {
	STATUS_DONE = 0,
	STATUS_FAILED = 1,
	STATUS_USAGE = 2,
	STATUS_UNMET = 3,
	/* With a COMMAND, as `env` has them. */
	STATUS_FAILED_BESIDE_COMMAND = 125,
	STATUS_NOT_RUNNABLE = 126,
	STATUS_NOT_FOUND = 127,
};

struct error {
	enum exit_status status;
	int cause;	  /* errno, if the message has its text from `%m`; else 0 */
	bool pipe_closed; /* the reader of a report has had enough, as `head` does */
	char message[1024];
};

/* Both return -1, so that a caller can `return error_set(...)`. `%m` gives errno's text. */
__attribute__((format(printf, 2, 3))) int error_set(struct error *error, const char *format, ...);
__attribute__((format(printf, 2, 3))) int error_usage(struct error *error, const char *format, ...);
/* Writes "cgperf: " and the text to stderr, as one printable line. */
__attribute__((format(printf, 1, 2))) void error_log(const char *format, ...);
/* Logs the message, and returns the exit status. */
int error_print(const struct error *error);
