#include "command/output.h"

#include <errno.h>

#include "report/report.h"

static void (*const writers[])(FILE *stream, const struct report *report) = {
	[FORMAT_TEXT] = report_text,
	[FORMAT_JSON] = report_json,
	[FORMAT_CSV] = report_csv,
	[FORMAT_FOLDED] = report_folded,
};

static int explain(const char *name, struct error *error)
{
	if (errno == EPIPE)
		return error_set(
			error,
			"cannot write to %s: its reader closed the pipe; use -n to stop sooner",
			name);
	if (errno == ENOSPC || errno == EDQUOT || errno == EFBIG)
		return error_set(
			error, "cannot write to %s: %m; free some space or write elsewhere", name);
	return error_set(error, "cannot write to %s: %m; choose another place with -o", name);
}

int output_check(FILE *stream, const char *name, struct error *error)
{
	return fflush(stream) || ferror(stream) ? explain(name, error) : 0;
}

static const char *name_of(const struct output *output)
{
	if (output->opened)
		return output->options->output;
	return output->stream == stderr ? "standard error" : "standard output";
}

int output_open(struct output *output, struct error *error)
{
	const char *path = output->options->output;

	if (!path || !strcmp(path, "-")) {
		output->stream = path ? stdout : output->stream ?: stdout;
		return 0;
	}
	output->stream = fopen(path, "we");
	output->opened = output->stream;
	return output->opened ? 0 : explain(path, error);
}

int output_write(struct output *output, const struct model *model, const struct view *view,
		 struct error *error)
{
	struct scene *scene = scene_latest(model);
	const struct report report = { scene, view, glyphs_choose(output->options->ascii),
				       .first = !output->reports++ };

	writers[output->options->format](output->stream, &report);
	scene_free(scene);
	return output_check(output->stream, name_of(output), error);
}

int output_close(struct output *output, int result, struct error *error)
{
	if (output->opened && fclose(output->stream) && result >= 0)
		return explain(name_of(output), error);
	return result;
}
