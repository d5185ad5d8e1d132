#include "cli/output/output.h"

#include <errno.h>

#include "cli/output/replace.h"
#include "report/report.h"

static void (*const writers[])(FILE *stream, const struct report *report) = {
	[FORMAT_TEXT] = report_text,	 [FORMAT_JSON] = report_json, [FORMAT_CSV] = report_csv,
	[FORMAT_FOLDED] = report_folded, [FORMAT_SVG] = report_svg,
};

static int explain_write_failure(const char *name, struct error *error)
{
	if (errno == EPIPE) {
		error_set(error,
			  "cannot write to %s: its reader closed the pipe; use -n to stop sooner",
			  name);
		error->pipe_closed = true;
		return -1;
	}
	if (errno == ENOSPC || errno == EDQUOT || errno == EFBIG)
		return error_set(
			error, "cannot write to %s: %m; free some space or write elsewhere", name);
	return error_set(error, "cannot write to %s: %m; choose another place with -o", name);
}

int output_check(FILE *stream, const char *name, struct error *error)
{
	return fflush(stream) || ferror(stream) ? explain_write_failure(name, error) : 0;
}

static const char *name_output(const struct output *output)
{
	if (output->opened || output->replaced)
		return output->options->output;
	return output->stream == stderr ? "standard error" : "standard output";
}

/* Leaving cgroups out would make sums wrong. */
static int check_openmetrics(const struct display_options *display, struct error *error)
{
	if (!display->filter && !display->top && !display->breakdowns)
		return 0;
	return error_usage(error,
			   "OpenMetrics holds whole subtrees, so %s does not apply; narrow it with "
			   "CGROUP and --depth, or use -f json",
			   display->filter ? "--filter"
			   : display->top  ? "--top"
					   : "--by");
}

int output_open(struct output *output, struct error *error)
{
	const char *path = output->options->output;
	const bool openmetrics = output->options->format == FORMAT_OPENMETRICS;

	if (openmetrics && check_openmetrics(&output->options->display, error))
		return -1;
	if (!path || !strcmp(path, "-")) {
		output->stream = path ? stdout : output->stream ?: stdout;
		return 0;
	}
	if (openmetrics && replace_applies(path)) {
		output->replaced = replace_prepare(path);
		return output->replaced ? 0 : explain_write_failure(path, error);
	}
	output->stream = fopen(path, "we");
	output->opened = output->stream;
	return output->opened ? 0 : explain_write_failure(path, error);
}

static void write_counters(FILE *stream, const void *exporter)
{
	report_openmetrics(stream, exporter, DIALECT_PROMETHEUS);
}

static int write_openmetrics(struct output *output, const struct model *model,
			     const struct display *display, struct error *error)
{
	output->reports++;
	exporter_add(&output->exporter, &vec_last(&model->intervals)->sample, &model->tree,
		     &display->query);
	if (!output->replaced) {
		write_counters(output->stream, &output->exporter);
		return output_check(output->stream, name_output(output), error);
	}
	if (replace_file(output->replaced, write_counters, &output->exporter))
		return explain_write_failure(name_output(output), error);
	return 0;
}

int output_write(struct output *output, const struct model *model, const struct display *display,
		 struct error *error)
{
	if (output->options->format == FORMAT_OPENMETRICS)
		return write_openmetrics(output, model, display, error);
	struct rollup *rollup = rollup_latest(model);
	const struct report report = { rollup, display, glyphs_choose(output->options->ascii),
				       .first = !output->reports,
				       .previous = output->reports ? &output->previous : NULL };

	writers[output->options->format](output->stream, &report);
	output->reports++;
	sample_clear(&output->previous);
	output->previous.env = env_ref(rollup->sample->env);
	output->previous.cpu_count = rollup->sample->cpu_count;
	sample_copy_warnings(&output->previous, rollup->sample);
	rollup_free(rollup);
	return output_check(output->stream, name_output(output), error);
}

int output_close(struct output *output, int result, struct error *error)
{
	exporter_clear(&output->exporter);
	sample_clear(&output->previous);
	free(output->replaced);
	output->replaced = NULL;
	if (output->opened && fclose(output->stream) && result >= 0)
		return explain_write_failure(name_output(output), error);
	return result;
}
