#include "base/error.h"

#include <errno.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

__attribute__((format(printf, 3, 0))) static void
fill_error(struct error *error, enum exit_status status, const char *format, va_list arguments)
{
	/* Formatted apart, because an argument may be the message that this one wraps. */
	struct error fresh = { .status = status, .cause = strstr(format, "%m") ? errno : 0 };

	vsnprintf(fresh.message, sizeof(fresh.message), format, arguments);
	*error = fresh;
}

int error_set(struct error *error, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	fill_error(error, STATUS_FAILED, format, arguments);
	va_end(arguments);
	return -1;
}

int error_usage(struct error *error, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	fill_error(error, STATUS_USAGE, format, arguments);
	va_end(arguments);
	return -1;
}

void error_log(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	autofree char *message = xvasprintf(format, arguments);

	va_end(arguments);
	autofree char *printable = text_printable(message);

	fprintf(stderr, "cgperf: %s\n", printable);
}

int error_print(const struct error *error)
{
	error_log("%s", error->message);
	return (int)error->status;
}
