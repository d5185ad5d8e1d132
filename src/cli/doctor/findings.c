/* The doctor's findings as text: a subject, an answer and its reasons, within 80 columns. */
#include <stdarg.h>

#include "base/text.h"
#include "cli/doctor/doctor.h"

enum {
	LINE_WIDTH = 79,
	SUBJECT_WIDTH = 19,
	ANSWER_WIDTH = 8,
	INDENT = 2 + SUBJECT_WIDTH + 1 + ANSWER_WIDTH
};

static const char *const answers[] = {
	[ANSWER_FACT] = "",
	[ANSWER_YES] = "yes",
	[ANSWER_PARTLY] = "partly",
	[ANSWER_NO] = "no",
	[ANSWER_PASSED] = "passed",
	[ANSWER_FAILED] = "FAILED",
	[ANSWER_UNCHECKED] = "skipped",
};

void findings_section(struct findings *findings, const char *title)
{
	fprintf(findings->stream, "%s%s\n", findings->begun ? "\n" : "", title);
	findings->begun = true;
	findings->last[0] = '\0';
}

static void write_subject(FILE *stream, const char *subject)
{
	autofree char *printable = text_printable(subject);

	if (text_width(printable) <= SUBJECT_WIDTH) {
		fprintf(stream, "  %s%*s ", printable, SUBJECT_WIDTH - text_width(printable), "");
		return;
	}
	fputs("  ", stream);
	text_print_wrapped(stream, 2, LINE_WIDTH, printable);
	fprintf(stream, "  %*s ", SUBJECT_WIDTH, "");
}

void findings_add(struct findings *findings, const char *subject, enum answer answer,
		  const char *format, ...)
{
	const bool good = answer == ANSWER_YES || answer == ANSWER_PASSED;
	char bytes[sizeof(findings->last)];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(bytes, sizeof(bytes), format, arguments);
	va_end(arguments);
	/* Errors end by sending the user here, which is no help to one who has come. */
	char *end = strstr(bytes, "`cgperf doctor`");

	while (end && end > bytes && !strchr(",;", *end))
		end--;
	if (end)
		*end = '\0';
	autofree char *text =
		text_printable(good || strcmp(bytes, findings->last) != 0 ? bytes : "as above");

	memcpy(findings->last, bytes, sizeof(bytes));
	findings->failures += answer == ANSWER_FAILED;
	write_subject(findings->stream, subject);
	if (answer == ANSWER_FACT) {
		text_print_wrapped(findings->stream, INDENT - ANSWER_WIDTH, LINE_WIDTH, text);
		return;
	}
	fprintf(findings->stream, "%-*s", *text ? ANSWER_WIDTH : 0, answers[answer]);
	char *remedy = good ? NULL : strstr(text, "; ");

	if (remedy)
		*remedy = '\0';
	text_print_wrapped(findings->stream, INDENT, LINE_WIDTH, text);
	if (!remedy)
		return;
	autofree char *line = xasprintf("Remedy: %s", remedy + strlen("; "));

	fprintf(findings->stream, "%*s", INDENT, "");
	text_print_wrapped(findings->stream, INDENT, LINE_WIDTH, line);
}
