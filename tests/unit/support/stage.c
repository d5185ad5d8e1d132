#include "stage.h"

#include <math.h>

#include "base/clock.h"
#include "base/text.h"
#include "synthetic.h"

#define CYCLES_PER_NS 3

void stage_open(struct stage *stage, int events, uint64_t seed)
{
	struct env *env = env_new();

	*stage = (struct stage){ .model.keep_ns = MODEL_HISTORY_NS, .env = env, .random = seed };
	env->host = xstrdup("synthetic");
	env->hierarchy = xstrdup("unified");
	env->mount = xstrdup("/sys/fs/cgroup");
	for (int slot = 0; slot < events; slot++)
		env_add_event(env, default_events[slot], default_events[slot],
			      default_events[slot]);
	stage_id(stage, "");
}

void stage_close(struct stage *stage)
{
	rollup_free(stage->rollup);
	model_clear(&stage->model);
	sample_clear(&stage->next);
	env_unref(stage->env);
	idmap_free(&stage->ids, free);
}

static void put(struct stage *stage, const char *path, uint64_t id, struct naming *naming)
{
	const char *slash = strrchr(path, '/');
	autofree char *above = xstrndup(path, slash ? (size_t)(slash - path) : 0);
	const uint64_t parent = slash ? stage_id(stage, above) : 0;

	sample_change(&stage->next, &(struct change){ CHANGE_PUT, id, parent,
						      (char *)(slash ? slash + 1 : ""), naming });
}

uint64_t stage_id(struct stage *stage, const char *path)
{
	path = strcmp(path, "/") ? path : "";
	uint64_t *id = idmap_obtain(&stage->ids, text_hash(path, strlen(path)), sizeof(*id));

	if (!*id) {
		*id = ++stage->last_id;
		put(stage, path, *id, NULL);
	}
	return *id;
}

void stage_name(struct stage *stage, const char *path, const char *title, const char *pod,
		const char *container, const char *workload)
{
	struct naming naming = { (char *)title,
				 { [LABEL_POD] = (char *)pod,
				   [LABEL_CONTAINER] = (char *)container,
				   [LABEL_WORKLOAD] = (char *)workload } };

	put(stage, path, stage_id(stage, path), &naming);
}

void stage_remove(struct stage *stage, const char *path)
{
	sample_change(&stage->next, &(struct change){ CHANGE_REMOVE, .id = stage_id(stage, path) });
	free(idmap_take(&stage->ids, text_hash(path, strlen(path))));
}

void stage_run(struct stage *stage, const char *path, double cpus, double ipc, double mpki)
{
	const double ns = round(1e9 * cpus), instructions = CYCLES_PER_NS * ns * ipc;
	const double misses = instructions * mpki / 1000;
	const struct account account = {
		.cgroup = stage_id(stage, path),
		.counts = { (uint64_t)ns,
			    (uint64_t)ns,
			    1,
			    { (uint64_t)(CYCLES_PER_NS * ns), (uint64_t)instructions,
			      (uint64_t)(5 * misses), (uint64_t)misses } },
	};

	if (ns > 0)
		vec_push(&stage->next.cgroups, account);
}

void stage_wait(struct stage *stage, const char *path, const char *holder, double cpus)
{
	const struct wait wait = { stage_id(stage, path), holder ? stage_id(stage, holder) : 0,
				   (uint64_t)llround(1e9 * cpus), 1 };

	stage->next.details |= DETAIL_WAITS;
	vec_push(&stage->next.waits, wait);
}

void stage_tick(struct stage *stage)
{
	struct sample *sample = &stage->next;

	sample->env = env_ref(stage->env);
	sample->interval_ns = NS_PER_S;
	sample->time_ns = SYNTHETIC_START_NS + ++stage->seconds * NS_PER_S;
	sample->cpu_count = 64;
	sample_normalize(sample);
	rollup_free(stage->rollup);
	model_add(&stage->model, sample);
	stage->rollup = rollup_latest(&stage->model);
	sample_clear(sample);
}

const struct node *stage_node(struct stage *stage, const char *path)
{
	return tree_find(&stage->model.tree, stage_id(stage, path));
}

double stage_between(struct stage *stage, double low, double high)
{
	return low + (high - low) * (double)(synthetic_random(&stage->random) >> 11) * 0x1p-53;
}

double stage_noise(struct stage *stage, double deviation)
{
	const double radius = sqrt(-2 * log(1 - stage_between(stage, 0, 1)));

	return exp(deviation * radius * cos(stage_between(stage, 0, 2 * M_PI)));
}
