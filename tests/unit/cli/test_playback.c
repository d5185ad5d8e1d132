/* Replayed reports against those that the live path writes from the same synthetic samples. */
#include <setjmp.h>
#include <stdarg.h>

#include "../support/synthetic.h"
#include "../support/tape.h"
#include "cli/commands/commands.h"
#include "cli/live/recording.h"
#include "cli/output/output.h"
#include "model/rollup.h"

#include <cmocka.h>

enum {
	SAMPLES = 150, /* past two key frames */
	GROUPS = 12
};

static struct options options_for(enum output_format format, const char *output, int variant)
{
	return (struct options){ .command = COMMAND_REPLAY,
				 .files = { "tape" },
				 .format = format,
				 .output = output,
				 .display = { .depth = DEPTH_UNLIMITED,
					      .all = variant == 1,
					      .flat = variant == 2,
					      .sort = variant == 2 ? "ipc" : NULL } };
}

static void write_live(const struct options *options, const sample_vec *samples)
{
	struct output output = { .options = options };
	struct model model = { 0 };
	struct display display = { 0 };
	struct error error;

	assert_int_equal(output_open(&output, &error), 0);
	vec_each(sample, samples) {
		model_add(&model, sample);
		assert_int_equal(display_update(&display, &model, &options->display, &error), 0);
		if (sample->interval_ns)
			assert_int_equal(output_write(&output, &model, &display, &error), 0);
	}
	assert_int_equal(output_close(&output, 0, &error), 0);
	display_clear(&display);
	model_clear(&model);
}

static void assert_same_files(const char *left, const char *right)
{
	tape_bytes a = tape_load(left), b = tape_load(right);

	assert_true(a.len > 0);
	assert_int_equal(a.len, b.len);
	assert_memory_equal(a.at, b.at, a.len);
	vec_free(&a);
	vec_free(&b);
}

static void replayed_reports_equal_the_live_ones(void **state)
{
	(void)state;
	sample_vec samples = tape_samples(3, 16, SAMPLES);
	struct error error;

	tape_record("tape", &samples);
	for (int format = FORMAT_TEXT; format <= FORMAT_CSV; format++) {
		for (int variant = 0; variant < 3; variant++) {
			const struct options live = options_for(format, "live", variant);
			const struct options again = options_for(format, "again", variant);

			write_live(&live, &samples);
			assert_int_equal(command_replay(&again, &error), 0);
			assert_same_files("live", "again");
		}
	}
	tape_free(&samples);
}

static void put(struct sample *sample, uint64_t id, uint64_t parent)
{
	autofree char *name = xasprintf("g%d", (int)id);

	sample_change(sample, &(struct change){ CHANGE_PUT, id, parent, parent ? name : "", NULL });
}

/* The parent of N is N / 2. Each sample adds one, and now and then the tree is described anew. */
static void grow(struct sample *sample, uint64_t count, uint64_t *seed)
{
	const bool reset = synthetic_random(seed) % 8 == 0;

	if (reset)
		sample_change(sample, &(struct change){ .kind = CHANGE_RESET });
	for (uint64_t id = reset || count == GROUPS ? 1 : count; id <= count; id++)
		put(sample, id, id / 2);
	/* One more runs than the tree has. */
	for (uint64_t id = 1; id <= count + 1; id++) {
		const uint64_t ns = synthetic_random(seed) % 1000;

		vec_push(&sample->cgroups, ((struct account){ id, .counts = { ns, ns, 1 } }));
		vec_push(&sample->waits, ((struct wait){ id, count - id / 2, ns, 1 }));
	}
}

static void assert_same_totals(const struct model *whole, const struct model *part,
			       const struct node *root)
{
	struct rollup *a = rollup_latest(whole), *b = rollup_latest(part);

	node_each_below(node, whole->tree.root) {
		const struct node *kept = tree_find(&part->tree, node->id);

		assert_int_equal(!!kept, node_within(node, root) || node_within(root, node));
		if (!kept)
			continue;
		const struct total *x = rollup_total(a, node), *y = rollup_total(b, kept);

		assert_int_equal(kept->removed, 0);
		assert_int_equal(x->counts.cpu_ns, y->counts.cpu_ns);
		assert_int_equal(x->self->cpu_ns, y->self->cpu_ns);
		assert_int_equal(x->wait_ns, y->wait_ns);
	}
	assert_int_equal(a->unattributed.cpu_ns, b->unattributed.cpu_ns);
	assert_int_equal(subtree_root(&part->tree)->id, root->id);
	rollup_free(a);
	rollup_free(b);
}

static void an_excerpt_has_only_its_subtree_and_ancestors_with_exact_totals(void **state)
{
	(void)state;
	for (uint64_t id = 2, seed = 1; id <= GROUPS; id++) {
		struct env *env = env_new();
		struct model whole = { 0 }, part = { 0 };
		struct subtree subtree = { 0 };

		for (uint64_t count = GROUPS; count < SAMPLES; count++) {
			struct sample sample = { env_ref(env), .interval_ns = 1000000 };
			struct sample cut = { 0 };

			grow(&sample, count, &seed);
			model_add(&whole, &sample);
			subtree_take(&subtree, &whole.tree, tree_find(&whole.tree, id), &sample,
				     &cut);
			model_add(&part, &cut);
			assert_same_totals(&whole, &part, tree_find(&whole.tree, id));
			sample_clear(&sample);
			sample_clear(&cut);
		}
		subtree_clear(&subtree);
		model_clear(&whole);
		model_clear(&part);
		env_unref(env);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_SCRATCH(replayed_reports_equal_the_live_ones),
		cmocka_unit_test(an_excerpt_has_only_its_subtree_and_ancestors_with_exact_totals),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
