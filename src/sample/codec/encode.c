#include "sample/codec/fields.h"

struct encoder {
	struct env *env;
	json_t *said; /* the "setup" and "warnings" that the decoder has */
};

struct encoder *encoder_new(void)
{
	struct encoder *encoder = xcalloc(1, sizeof(*encoder));

	encoder->said = alloc_check(json_pack("{sn}", "warnings"));
	return encoder;
}

void encoder_free(struct encoder *encoder)
{
	if (!encoder)
		return;
	env_unref(encoder->env);
	json_decref(encoder->said);
	free(encoder);
}

/* Takes a member out of the line again if the decoder already has it. */
static void keep_if_new(struct encoder *encoder, json_t *line, const char *name)
{
	json_t *value = json_object_get(line, name) ?: json_null();

	if (json_equal(value, json_object_get(encoder->said, name))) {
		json_object_del(line, name);
		return;
	}
	json_object_set(encoder->said, name, value);
	json_object_set(line, name, value);
}

static int write_env(struct encoder *encoder, struct env *env, json_t *line, struct error *error)
{
	if (env == encoder->env)
		return 0;
	const struct any_list events = { env->events, (size_t)env->event_count, 0 };
	json_t *object = alloc_check(json_pack("{si}", "version", CODEC_VERSION));

	json_object_set_new(line, "setup", object);
	fields_write(&schema_env, env, NULL, object);
	if (fields_write_list(&schema_env_events, &events, NULL, object, error) ||
	    fields_write_list(&schema_env_members, &env->members, NULL, object, error) ||
	    fields_write_list(&schema_env_cpus, &env->cpus, NULL, object, error))
		return -1;
	keep_if_new(encoder, line, "setup");
	env_unref(encoder->env);
	encoder->env = env_ref(env);
	return 0;
}

static int write_sample(struct encoder *encoder, const struct sample *sample, json_t *line,
			struct error *error)
{
	fields_write(&schema_sample, sample, NULL, line);
	if (write_env(encoder, sample->env, line, error))
		return -1;
	flat_change_list flat = { 0 };

	vec_each(change, &sample->changes) {
		const struct naming naming =
			change->naming ? *change->naming : (struct naming){ 0 };

		vec_push(&flat, ((struct flat_change){ change->kind, change->id, change->parent,
						       change->name, naming }));
	}
	const int result = fields_write_list(&schema_changes, &flat, NULL, line, error);

	vec_free(&flat);
	if (result)
		return -1;
	for (const struct schema *host = schema_host_counts; host->name; host++) {
		json_t *object = alloc_check(json_object());

		fields_write(host, (const char *)sample + host->offset, sample->env, object);
		json_object_set_new(line, host->name, object);
	}
	schema_each_list(list)
		if (fields_write_list(list, sample_list(sample, list), sample->env, line, error))
			return -1;
	return fields_write_list(&schema_warnings, &sample->warnings, NULL, line, error);
}

json_t *encoder_object(struct encoder *encoder, const struct sample *sample, struct error *error)
{
	json_t *line = alloc_check(json_object());

	if (write_sample(encoder, sample, line, error)) {
		json_decref(line);
		return NULL;
	}
	keep_if_new(encoder, line, "warnings");
	return line;
}
