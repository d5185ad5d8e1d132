#include <inttypes.h>

#include "base/idmap.h"
#include "sample/codec/fields.h"

struct decoder {
	struct sample lasting; /* only the env and the warnings */
	json_t *env_object;
	struct idmap depths; /* of the cgroups that exist, each a uint32_t */
};

struct decoder *decoder_new(void)
{
	return xcalloc(1, sizeof(struct decoder));
}

static void reset_decoder(struct decoder *decoder)
{
	sample_clear(&decoder->lasting);
	json_decref(decoder->env_object);
	decoder->env_object = NULL;
	idmap_free(&decoder->depths, free);
}

void decoder_free(struct decoder *decoder)
{
	if (decoder)
		reset_decoder(decoder);
	free(decoder);
}

static int fill_env(const json_t *object, struct env *env, struct error *error)
{
	VEC(struct env_event) events = { 0 };
	uint64_t version;

	if (!codec_read_number(json_object_get(object, "version"), &version) || !version)
		return error_set(error, "the setup has no version");
	if (version > CODEC_VERSION)
		return error_set(error,
				 "the samples are in format version %" PRIu64
				 ", and this cgperf reads version %d; use a newer cgperf",
				 version, CODEC_VERSION);
	const bool failed = fields_read(&schema_env, object, NULL, env, error) ||
			    fields_read_list(&schema_env_events, object, NULL, &events, error);

	vec_each(event, &events)
		env->events[env->event_count++] = *event;
	vec_free(&events);
	if (failed || fields_read_list(&schema_env_members, object, NULL, &env->members, error) ||
	    fields_read_list(&schema_env_cpus, object, NULL, &env->cpus, error))
		return -1;
	for (size_t i = 1; i < env->cpus.len; i++)
		if (env->cpus.at[i - 1].id >= env->cpus.at[i].id)
			return error_set(error, "the setup's CPUs are out of order");
	vec_each(member, &env->members)
		if ((int)member->slot < env->event_count || (int)member->group < env->event_count)
			return error_set(error, "a group of the setup has a listed event's slot");
	return 0;
}

static int read_env(struct decoder *decoder, json_t *object, struct error *error)
{
	struct env *earlier = decoder->lasting.env;

	if (!object)
		return earlier ? 0 : error_set(error, "a sample comes before any setup");
	if (json_equal(object, decoder->env_object))
		return 0;
	json_decref(decoder->env_object);
	decoder->env_object = json_incref(object);
	decoder->lasting.env = env_new();
	const int result = fill_env(object, decoder->lasting.env, error);

	if (earlier && !env_compatible(earlier, decoder->lasting.env))
		idmap_free(&decoder->depths, free);
	env_unref(earlier);
	return result;
}

static int read_changes(const json_t *line, struct sample *sample, struct error *error)
{
	flat_change_list changes = { 0 };
	int result = fields_read_list(&schema_changes, line, NULL, &changes, error);

	/* The strings are taken over even after an error, so that the sample frees them. */
	vec_each(flat, &changes) {
		struct change *change = vec_add(&sample->changes);
		bool named = flat->naming.title;

		*change = (struct change){ flat->kind, flat->id, flat->parent, flat->name, NULL };
		for (int label = 0; label < LABEL_COUNT; label++)
			named |= flat->naming.labels[label] != NULL;
		if (named) {
			change->naming = xcalloc(1, sizeof(*change->naming));
			*change->naming = flat->naming;
		}
		if (!result &&
		    ((named && !flat->naming.title) || (flat->kind == CHANGE_PUT && !flat->name)))
			result = error_set(error, "a change to the tree lacks its name or title");
	}
	vec_free(&changes);
	return result;
}

static int check_tree(struct idmap *depths, const struct sample *sample, struct error *error)
{
	int resets = 0;

	vec_each(change, &sample->changes) {
		if (change->kind == CHANGE_REMOVE) {
			free(idmap_take(depths, change->id));
		} else if (change->kind == CHANGE_RESET) {
			idmap_free(depths, free);
			resets++;
		} else {
			const uint32_t *above = idmap_get(depths, change->parent);
			uint32_t *depth = idmap_obtain(depths, change->id, sizeof(*depth));

			*depth = above ? *above + 1 : 0;
			if (*depth > CODEC_DEPTH_LIMIT)
				return error_set(error,
						 "the cgroup tree is deeper than the limit of %d",
						 CODEC_DEPTH_LIMIT);
		}
		if (depths->len > CODEC_LIST_LIMIT)
			return error_set(error, "the tree is past the limit of %d cgroups",
					 CODEC_LIST_LIMIT);
	}
	/* Each one costs the consumer a walk of its whole tree. */
	if (resets > CODEC_RESET_LIMIT)
		return error_set(error, "a sample is past the limit of %d resets of the tree",
				 CODEC_RESET_LIMIT);
	return 0;
}

static int read_sample(struct decoder *decoder, json_t *line, struct sample *sample,
		       struct error *error)
{
	if (read_env(decoder, json_object_get(line, "setup"), error))
		return -1;
	if (json_object_get(line, "warnings")) {
		struct env *env = env_ref(decoder->lasting.env);

		sample_clear(&decoder->lasting);
		decoder->lasting.env = env;
		if (fields_read_list(&schema_warnings, line, NULL, &decoder->lasting.warnings,
				     error))
			return -1;
	}
	sample->env = env_ref(decoder->lasting.env);
	if (fields_read(&schema_sample, line, NULL, sample, error) ||
	    read_changes(line, sample, error) || check_tree(&decoder->depths, sample, error))
		return -1;
	for (const struct schema *host = schema_host_counts; host->name; host++)
		if (fields_read(host, json_object_get(line, host->name), sample->env,
				(char *)sample + host->offset, error))
			return -1;
	schema_each_list(list)
		if (fields_read_list(list, line, sample->env, sample_list(sample, list), error))
			return -1;
	sample_copy_warnings(sample, &decoder->lasting);
	sample_normalize(sample);
	return 0;
}

int decoder_object(struct decoder *decoder, json_t *object, struct sample *sample,
		   struct error *error)
{
	sample_clear(sample);
	if (object && !read_sample(decoder, object, sample, error))
		return 0;
	sample_clear(sample);
	reset_decoder(decoder);
	return -1;
}
