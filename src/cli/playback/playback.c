#include "cli/playback/playback.h"

#include "backend/descriptors.h"
#include "sample/filter/subtree.h"

struct reader *playback_open(const struct options *options, const char *path, bool whole,
			     struct error *error)
{
	/* This raises the limit, since a directory's files are all open at once. */
	if (descriptors_require(1, error))
		return NULL;
	struct reader *reader = whole ? reader_open_whole(path, error) : reader_open(path, error);
	const char *output = options->output;

	if (!reader || !output || !strcmp(output, "-") || !reader_holds(reader, output))
		return reader;
	error_usage(error, "-o would overwrite the recording %s; name another file", output);
	reader_close(reader);
	return NULL;
}

void playback_warn(const char *path, const char *warning)
{
	error_log("warning: %s: %s", strcmp(path, "-") != 0 ? path : "stdin", warning);
}

void playback_warn_all(const char *path, const struct sample *notes)
{
	vec_each(warning, &notes->warnings)
		playback_warn(path, warning->message);
}

int playback_display(struct display *display, struct model *model,
		     const struct display_options *options, struct error *error)
{
	if (!options->cgroup && model->tree.root)
		model->held = subtree_root(&model->tree)->id;
	if (!display_update(display, model, options, error))
		return 0;
	return error->status == STATUS_USAGE ? -1 : 1;
}
