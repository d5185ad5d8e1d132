#include "command/playback.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "sample/recording/excerpt.h"

static bool same_file(const char *input, const char *output)
{
	struct stat in, out;

	if (!strcmp(input, "-") ? fstat(STDIN_FILENO, &in) : stat(input, &in))
		return false;
	return strcmp(output, "-") != 0 && !stat(output, &out) && S_ISREG(in.st_mode) &&
	       in.st_dev == out.st_dev && in.st_ino == out.st_ino;
}

struct reader *playback_open(const struct options *options, const char *path, bool whole,
			     struct error *error)
{
	if (options->output && same_file(path, options->output)) {
		error_usage(error, "-o would overwrite the recording %s; name another file",
			    options->output);
		return NULL;
	}
	return whole ? reader_open_whole(path, error) : reader_open(path, error);
}

void playback_warn(const char *path, const char *warning)
{
	autofree char *name = text_printable(strcmp(path, "-") != 0 ? path : "stdin");

	if (warning)
		fprintf(stderr, "cgperf: warning: %s: %s\n", name, warning);
}

int playback_view(struct view *view, struct model *model, const struct view_options *options,
		  struct error *error)
{
	if (!options->cgroup && model->tree.root)
		model->held = excerpt_root(&model->tree)->id;
	if (!view_update(view, model, options, error))
		return 0;
	return error->status == STATUS_USAGE ? -1 : 1;
}
