#include "cli/live/recording.h"

static int write_opening(struct recording *recording, struct error *error)
{
	if (!recording->opening.env)
		return 0;
	const int result = recorder_write(recording->recorder, &recording->opening, error);

	sample_clear(&recording->opening);
	return result;
}

static void describe_tree(struct recording *recording, const struct session *session,
			  const struct sample *sample)
{
	const struct node *root = session->display.query.root;
	const struct sample facts = { .env = sample->env,
				      .time_ns = sample->time_ns,
				      .cpu_count = sample->cpu_count,
				      .absent = sample->absent,
				      .blind_depth = sample->blind_depth,
				      .warnings = sample->warnings };

	if (root->parent) {
		subtree_take(&recording->subtree, &session->model.tree, root, &facts,
			     &recording->opening);
		return;
	}
	sample_add(&recording->opening, &facts);
	tree_describe(root, &recording->opening);
}

int recording_begin(struct recording *recording, struct session *session,
		    const struct sample *sample, struct error *error)
{
	recording->options.command_lines = session->options->command_lines;
	recording->recorder = recorder_open(&recording->options, error);
	if (!recording->recorder)
		return -1;
	session_spool(session, recorder_stream(recording->recorder));
	describe_tree(recording, session, sample);
	/* COMMAND may yet fail to start, and that is to leave no file and replace none. */
	if (recording->options.force || session->options->child)
		return 0;
	return write_opening(recording, error);
}

int recording_take(struct recording *recording, const struct session *session,
		   const struct sample *sample, struct error *error)
{
	const struct node *root = session->display.query.root;
	struct sample part = { 0 };

	if (write_opening(recording, error))
		return -1;
	if (!root->parent)
		return recorder_write(recording->recorder, sample, error);
	subtree_take(&recording->subtree, &session->model.tree, root, sample, &part);
	const int result = recorder_write(recording->recorder, &part, error);

	sample_clear(&part);
	return result;
}

int recording_close(struct recording *recording, int result, struct error *error)
{
	struct error ignored;
	const int closed = recorder_close(recording->recorder, result < 0 ? &ignored : error);

	recording->recorder = NULL;
	subtree_clear(&recording->subtree);
	sample_clear(&recording->opening);
	return closed ?: result;
}
