#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include "../support/lines.h"
#include "../support/sample_equal.h"
#include "../support/synthetic.h"
#include "sample/cgroup/tree.h"
#include "sample/codec/codec.h"

#include <cmocka.h>

#define ENV                                                                         \
	"\"setup\":{\"version\":1,\"host\":\"h\",\"boot_id\":\"\",\"kernel\":\"\"," \
	"\"cpu_model\":\"\",\"backend\":\"\",\"hierarchy\":\"\",\"mount\":\"\"}"
#define NOTHING "{\"cpu_ns\":0,\"switches\":0}"
#define HEAD \
	"{\"time_ns\":9,\"interval_ns\":1,\"idle\":" NOTHING ",\"unattributed\":" NOTHING "," ENV

static uint64_t any_number(uint64_t *seed)
{
	static const uint64_t edges[] = { 0, 1, INT64_MAX, (uint64_t)INT64_MAX + 1, UINT64_MAX };
	const uint64_t choice = synthetic_random(seed) % (2 * ARRAY_SIZE(edges));

	return choice < ARRAY_SIZE(edges) ? edges[choice] : synthetic_random(seed);
}

static char *any_text(uint64_t *seed)
{
	static const char *const pieces[] = { "%", "%41", "\\x2d", "\"", "\n", "é", "[", "😀" };
	const char byte = (char)(1 + synthetic_random(seed) % 255);
	const char *piece = pieces[synthetic_random(seed) % ARRAY_SIZE(pieces)];
	const int length = (int)(synthetic_random(seed) % 12);
	autofree char *text = xasprintf("%s%c%s%s", piece, byte, piece, piece);

	return xasprintf("%.*s", length, text);
}

static char *maybe_text(uint64_t *seed)
{
	return synthetic_random(seed) % 2 ? any_text(seed) : NULL;
}

static struct env *any_env(uint64_t *seed)
{
	struct env *env = env_new();
	char **texts[] = { &env->host,	  &env->boot_id,   &env->kernel, &env->cpu_model,
			   &env->backend, &env->hierarchy, &env->mount };

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		*texts[i] = any_text(seed);
	env->cache_level = maybe_text(seed);
	env->shared = synthetic_random(seed) % 2;
	env->event_count = (int)(synthetic_random(seed) % (EVENT_LIMIT + 1));
	for (int i = 0; i < env->event_count; i++)
		env->events[i] =
			(struct env_event){ any_text(seed), any_text(seed), any_text(seed), false };
	env->references_level = maybe_text(seed);
	env->family = maybe_text(seed);
	for (uint32_t slot = SLOT_LIMIT - 2; slot >= EVENT_LIMIT && synthetic_random(seed) % 4;
	     slot--)
		vec_push(&env->members,
			 ((struct env_member){ any_text(seed), slot, SLOT_LIMIT - 1 }));
	for (uint32_t id = 0; synthetic_random(seed) % 4; id += 3)
		vec_push(&env->cpus, ((struct env_cpu){ id, (int32_t)any_number(seed),
							"cpu_atom\xff", id % DOMAIN_LIMIT }));
	return env;
}

static struct counts any_counts(uint64_t *seed, const struct env *env)
{
	struct counts counts = { any_number(seed), any_number(seed), any_number(seed),
				 .missing = any_number(seed), .domains = any_number(seed) };

	for (int i = 0; i < env->event_count; i++)
		counts.events[i] = any_number(seed);
	vec_each(member, &env->members) {
		counts.events[member->slot] = any_number(seed);
		counts.events[member->group] = any_number(seed);
	}
	return counts;
}

static void add_any_change(uint64_t *seed, struct sample *sample)
{
	struct change change = { synthetic_random(seed) % 3, synthetic_random(seed),
				 any_number(seed), NULL, NULL };

	if (change.kind == CHANGE_PUT)
		change.name = any_text(seed);
	if (change.kind == CHANGE_PUT && synthetic_random(seed) % 2) {
		change.naming = xcalloc(1, sizeof(struct naming));
		change.naming->title = any_text(seed);
		for (int label = 0; label < LABEL_COUNT; label++)
			change.naming->labels[label] = maybe_text(seed);
	}
	vec_push(&sample->changes, change);
}

static void add_any_entries(uint64_t *seed, struct sample *sample)
{
	const uint64_t keys[] = { 0, synthetic_random(seed) % 256, any_number(seed) };
	account_list *lists[] = { &sample->cgroups, &sample->cpus, &sample->threads };
	autofree char *text = any_text(seed);

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		vec_push(lists[i], ((struct account){ any_number(seed), keys[i], "",
						      any_counts(seed, sample->env) }));
	snprintf(vec_last(&sample->threads)->comm, COMM_SIZE, "%s-and-longer", text);
	vec_push(&sample->waits, ((struct wait){ any_number(seed), any_number(seed),
						 any_number(seed), any_number(seed) }));
	vec_push(&sample->stat_values,
		 ((struct stat_value){ any_number(seed), synthetic_random(seed) % STAT_COUNT,
				       any_number(seed), any_number(seed) }));
	vec_push(&sample->stacks,
		 ((struct stack){ any_number(seed), any_text(seed), any_number(seed), 7, 8 }));
	add_any_change(seed, sample);
}

static struct sample any_sample(uint64_t *seed, struct env *env)
{
	struct sample sample = { .env = env_ref(env), .gap = synthetic_random(seed) % 2 };
	uint64_t *wide[] = { &sample.time_ns,	 &sample.interval_ns,  &sample.detail_root,
			     &sample.cost_ns,	 &sample.lost_changes, &sample.lost_stacks,
			     &sample.offline_ns, &sample.steal_ns,     &sample.absent };
	uint32_t *narrow[] = { &sample.cpu_count, &sample.blind_depth, &sample.details };

	for (size_t i = 0; i < ARRAY_SIZE(wide); i++)
		*wide[i] = any_number(seed);
	for (size_t i = 0; i < ARRAY_SIZE(narrow); i++)
		*narrow[i] = (uint32_t)any_number(seed);
	sample.stack_event = maybe_text(seed);
	sample.idle = any_counts(seed, env);
	sample.unattributed = any_counts(seed, env);
	while (synthetic_random(seed) % 4)
		add_any_entries(seed, &sample);
	while (synthetic_random(seed) % 2)
		sample_warn(&sample, synthetic_random(seed) % 2 ? "a" : "b", "100%% \xfe");
	sample_normalize(&sample);
	return sample;
}

static void round_trip(struct encoder *encoder, struct decoder *decoder, struct sample *sample)
{
	struct sample decoded = { 0 };
	struct error error;
	autofree char *line = encoder_line(encoder, sample, &error);

	if (!line || decoder_line(decoder, line, strlen(line), &decoded, &error))
		fail_msg("%s", error.message);
	assert_same_sample(sample, &decoded);
	sample_clear(&decoded);
	sample_clear(sample);
}

static void any_run_of_samples_survives_a_round_trip(void **state)
{
	(void)state;
	for (uint64_t run = 0; run < 100; run++) {
		struct encoder *encoder = encoder_new();
		struct decoder *decoder = decoder_new();
		uint64_t seed = run;

		for (int part = 0; part < 3; part++) {
			struct env *env = any_env(&seed);

			for (int i = 0; i < 5; i++) {
				struct sample sample = any_sample(&seed, env);

				round_trip(encoder, decoder, &sample);
			}
			env_unref(env);
		}
		encoder_free(encoder);
		decoder_free(decoder);
	}
}

static void the_largest_stated_host_fits(void **state)
{
	(void)state;
	struct synthetic *host =
		synthetic_new(&(struct synthetic_plan){ 1, 100000, 100000, 256, EVENT_LIMIT });
	struct encoder *encoder = encoder_new();
	struct decoder *decoder = decoder_new();
	struct sample sample = { 0 }, sum = { 0 };

	for (int i = 0; i < 2; i++) {
		synthetic_next(host, &sample);
		sample_add(&sum, &sample);
	}
	round_trip(encoder, decoder, &sum);
	sample_clear(&sample);
	encoder_free(encoder);
	decoder_free(decoder);
	synthetic_free(host);
}

static void env_and_warnings_are_written_only_when_they_change(void **state)
{
	(void)state;
	struct encoder *encoder = encoder_new();
	struct sample sample = { .env = env_new() };
	struct error error;

	for (int i = 0; i < 4; i++) {
		sample_warn(&sample, "code", "%d", i / 2);
		autofree char *line = encoder_line(encoder, &sample, &error);

		assert_int_equal(strstr(line, "\"setup\"") != NULL, i == 0);
		assert_int_equal(strstr(line, "\"warnings\"") != NULL, i % 2 == 0);
	}
	sample_clear(&sample);
	encoder_free(encoder);
}

static int decode(const char *line, struct sample *sample, struct error *error)
{
	struct decoder *decoder = decoder_new();
	const int result = decoder_line(decoder, line, strlen(line), sample, error);

	decoder_free(decoder);
	return result;
}

static void assert_refused(const char *line, const char *cause)
{
	struct sample sample = { 0 };
	struct error error;

	assert_int_equal(decode(line, &sample, &error), -1);
	assert_null(sample.env);
	if (!strstr(error.message, cause))
		fail_msg("'%s' lacks '%s'", error.message, cause);
}

static void lists_out_of_order_come_out_normal(void **state)
{
	(void)state;
	struct sample sample = { 0 };
	struct error error;

	assert_int_equal(decode(HEAD ",\"later\":[1],\"cgroups\":{\"id\":[7,3,7],"
				     "\"cpu_ns\":[1,2,4],\"switches\":[0,0,0]}}",
				&sample, &error),
			 0);
	assert_int_equal(sample.cgroups.len, 2);
	assert_int_equal(sample.cgroups.at[1].counts.cpu_ns, 5);
	assert_int_equal(sample.cgroups.at[1].counts.counted_ns, 5);
	sample_clear(&sample);
}

static void a_stat_from_a_later_version_is_skipped(void **state)
{
	(void)state;
	struct sample sample = { 0 };
	struct error error;

	assert_int_equal(
		decode(HEAD
		       ",\"readings\":{\"id\":[1,1],\"gauge\":[\"later\",\"tasks\"],\"value\":[1,2]},"
		       "\"added_readings\":{\"id\":[1,1],\"gauge\":[\"frozen\",\"later\"],\"value\":[3,4]}}",
		       &sample, &error),
		0);
	assert_int_equal(sample.stat_values.len, 2);
	assert_int_equal(sample_stat_value(&sample, 1, STAT_TASKS)->value, 2);
	assert_int_equal(sample_stat_value(&sample, 1, STAT_FROZEN)->value, 3);
	sample_clear(&sample);
}

static void readings_has_only_the_names_that_earlier_readers_know(void **state)
{
	(void)state;
	struct sample sample = { .env = env_new() };
	struct encoder *encoder = encoder_new();
	struct error error;

	for (enum cgroup_stat_id stat = 0; stat < STAT_COUNT; stat++)
		vec_push(&sample.stat_values, ((struct stat_value){ 1, stat, 1, 0 }));
	json_t *line = encoder_object(encoder, &sample, &error);
	const json_t *names = json_object_get(json_object_get(line, "readings"), "gauge");

	assert_int_equal(json_array_size(names), 16);
	assert_string_equal(json_string_value(json_array_get(names, 15)),
			    "effective_memory_limit_bytes");
	json_decref(line);
	encoder_free(encoder);
	sample_clear(&sample);
}

static void malformed_lines_are_refused_with_their_cause(void **state)
{
	(void)state;
	assert_refused("", "not a JSON object");
	assert_refused("[]", "not a JSON object");
	assert_refused("{\"time_ns\":1}", "before any setup");
	assert_refused("{\"setup\":{\"version\":2}}", "version 2");
	assert_refused("{\"setup\":{\"version\":1}}", "\"host\"");
	assert_refused(HEAD ",\"steal_ns\":-1}", "steal_ns");
	assert_refused(HEAD ",\"steal_ns\":1.5}", "steal_ns");
	assert_refused(HEAD ",\"steal_ns\":\"18446744073709551616\"}", "steal_ns");
	assert_refused(HEAD ",\"cpu_count\":4294967296}", "cpu_count");
	assert_refused(HEAD ",\"stack_event\":\"a%00\"}", "stack_event");
	assert_refused(HEAD ",\"stack_event\":\"a%4\"}", "stack_event");
	assert_refused(HEAD ",\"cgroups\":{\"id\":[1,2],\"cpu_ns\":[1]}}", "cgroups");
	assert_refused(HEAD ",\"readings\":{\"id\":[1],\"gauge\":[7],\"value\":[1]}}", "gauge");
	assert_refused(HEAD ",\"changes\":{\"kind\":[\"put\"],\"id\":[1]}}", "lacks its name");
}

static void assert_repeat_refused(const char *head, const char *piece, size_t times,
				  const char *tail, const char *cause)
{
	autofree char *line = xcalloc(strlen(head) + strlen(piece) * times + strlen(tail) + 1, 1);
	char *end = stpcpy(line, head);

	for (size_t i = 0; i < times; i++)
		end = stpcpy(end, piece);
	stpcpy(end, tail);
	assert_refused(line, cause);
}

static void input_past_a_limit_is_refused(void **state)
{
	(void)state;
	assert_repeat_refused("{", "                ", CODEC_LINE_LIMIT / 16, "}", "longer than");
	assert_repeat_refused("{\"a\":", "[", 100000, "", "nested deeper");
	assert_repeat_refused("{\"a\":[", "{},", CODEC_STRUCTURE_LIMIT, "0]}", "lists and members");
	assert_repeat_refused("{\"a\":[", "0,", CODEC_VALUE_LIMIT, "0]}", "values");
	assert_repeat_refused(HEAD ",\"stack_event\":\"", "x", CODEC_TEXT_LIMIT + 1, "\"}",
			      "stack_event");
	assert_repeat_refused(HEAD ",\"warnings\":{\"code\":[", "\"\",", CODEC_WARNING_LIMIT,
			      "\"\"]}}", "limit of 256");
}

static void removed_cgroups_do_not_pile_up(void **state)
{
	(void)state;
	struct tree tree = { 0 };

	for (uint64_t id = 1; id <= 30000; id++) {
		struct sample sample = { .interval_ns = 10 * NS_PER_MS };

		sample_change(&sample, &(struct change){ CHANGE_PUT, id, id > 1, "n", NULL });
		if (id > 1000)
			sample_change(&sample, &(struct change){ CHANGE_REMOVE, .id = id });
		tree_follow(&tree, &sample);
		assert_in_range(tree.nodes.len, 1, 2500);
		sample_clear(&sample);
	}
	assert_int_equal(tree.existing, 1000);
	tree_clear(&tree);
}

static void a_tree_that_grows_too_deep_over_many_lines_is_refused(void **state)
{
	(void)state;
	struct decoder *decoder = decoder_new();
	struct sample sample = { 0 };
	struct error error;

	for (int depth = 0; depth <= CODEC_DEPTH_LIMIT + 1; depth++) {
		autofree char *line = xasprintf(HEAD ",\"changes\":{\"kind\":[\"put\"],\"id\":[%d],"
						     "\"parent\":[%d],\"name\":[\"n\"]}}",
						depth + 1, depth);

		assert_int_equal(decoder_line(decoder, line, strlen(line), &sample, &error),
				 depth > CODEC_DEPTH_LIMIT ? -1 : 0);
	}
	assert_non_null(strstr(error.message, "deeper than"));
	decoder_free(decoder);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_run_of_samples_survives_a_round_trip),
		cmocka_unit_test(the_largest_stated_host_fits),
		cmocka_unit_test(env_and_warnings_are_written_only_when_they_change),
		cmocka_unit_test(lists_out_of_order_come_out_normal),
		cmocka_unit_test(a_stat_from_a_later_version_is_skipped),
		cmocka_unit_test(readings_has_only_the_names_that_earlier_readers_know),
		cmocka_unit_test(malformed_lines_are_refused_with_their_cause),
		cmocka_unit_test(removed_cgroups_do_not_pile_up),
		cmocka_unit_test(input_past_a_limit_is_refused),
		cmocka_unit_test(a_tree_that_grows_too_deep_over_many_lines_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
