/* `cgperf diff`: two recordings, or two spans of one, each added up and then compared. */
#include "report/diff/diff.h"

#include "cli/commands/commands.h"
#include "cli/output/output.h"
#include "cli/playback/playback.h"
#include "model/accumulator.h"

struct diff_input {
	const char *path, *option;
	const char *typed; /* the span, or NULL for all */
	struct reader *reader;
	struct time_span span;
	struct model model;
};

static int sum_input(struct diff_input *input, struct error *error)
{
	struct accumulator accumulator = { 0 };
	struct time_range range;
	enum reader_result result;

	time_range_start(&range, input->reader, input->span, 0);
	while ((result = time_range_next(&range, error)) == READER_SAMPLE) {
		if (!range.counted)
			model_add_tree(&input->model, &range.sample);
		else if (accumulator_extend(&accumulator, &input->model, &range.sample, error))
			break;
	}
	accumulator_finish(&accumulator, &input->model);
	time_range_clear(&range);
	if (result != READER_END)
		return error_set(error, "%s: %s", input->typed ? input->option : input->path,
				 error->message);
	if (!input->model.tree.root)
		return error_set(error, "a recording describes no cgroup tree; record it again");
	return 0;
}

static int write_comparison(const struct options *options, const struct comparison *comparison,
			    struct error *error)
{
	static void (*const writers[FORMAT_COUNT])(FILE *, const struct comparison *) = {
		[FORMAT_TEXT] = diff_text,
		[FORMAT_JSON] = diff_json,
		[FORMAT_CSV] = diff_csv,
		[FORMAT_SVG] = diff_svg,
	};
	struct output output = { .options = options };

	if (output_open(&output, error))
		return -1;
	/* CSV has no place for these. */
	if (options->format == FORMAT_CSV)
		vec_each(warning, &comparison->notes.warnings)
			error_log("warning: %s", warning->message);
	writers[options->format](output.stream, comparison);
	const char *name = output.opened ? options->output : "standard output";

	return output_close(&output, output_check(output.stream, name, error), error);
}

static int open_input(const struct options *options, struct diff_input *input, struct error *error)
{
	input->reader = input->reader ?: playback_open(options, input->path, input->typed, error);
	if (!input->reader)
		return -1;
	if (!input->typed)
		return 0;
	return timespec_parse_span(input->option, input->typed, reader_span(input->reader),
				   &input->span, error);
}

static int compare_inputs(const struct options *options, struct diff_input inputs[SIDE_COUNT],
			  struct error *error)
{
	struct diff_input *before = &inputs[SIDE_BEFORE], *after = &inputs[SIDE_AFTER];

	if (open_input(options, before, error))
		return -1;
	if (!after->path)
		after->reader = before->reader;
	if (open_input(options, after, error) || sum_input(before, error) ||
	    sum_input(after, error))
		return -1;
	struct rollup *then = rollup_latest(&before->model), *now = rollup_latest(&after->model);
	struct comparison comparison;
	const int result = comparison_make(&comparison, then, now, &options->display, error)
				   ?: write_comparison(options, &comparison, error);

	comparison_clear(&comparison);
	rollup_free(then);
	rollup_free(now);
	return result;
}

int command_diff(const struct options *options, struct error *error)
{
	struct diff_input inputs[SIDE_COUNT] = {
		{ .path = options->files[0], .option = "--before", .typed = options->before },
		{ .path = options->files[1], .option = "--after", .typed = options->after },
	};

	if (!options->files[1] && !(options->before && options->after))
		return error_usage(error, "there is nothing to compare with; name a second "
					  "recording, or give --before FROM..TO --after FROM..TO");
	if (options->files[1] && !strcmp(options->files[0], "-") && !strcmp(options->files[1], "-"))
		return error_usage(error, "stdin holds one recording; give - once");
	const int result = compare_inputs(options, inputs, error);

	for (int side = 0; side < SIDE_COUNT; side++) {
		if (inputs[side].path && inputs[side].reader) {
			playback_warn_all(inputs[side].path, reader_warnings(inputs[side].reader));
			reader_close(inputs[side].reader);
		}
		model_clear(&inputs[side].model);
	}
	return result;
}
