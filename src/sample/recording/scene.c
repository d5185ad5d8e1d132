#include "sample/recording/scene.h"

#include <sys/param.h>

#include "base/clock.h"

#define LINGER_NS (10 * NS_PER_S)

void scene_clear(struct scene *scene)
{
	setup_unref(scene->setup);
	tree_clear(&scene->tree);
	*scene = (struct scene){ 0 };
}

bool scene_leads_to(const struct scene *scene, const struct sample *sample)
{
	return scene->setup && setup_compatible(scene->setup, sample->setup);
}

void scene_apply(struct scene *scene, const struct sample *sample)
{
	if (!scene_leads_to(scene, sample)) {
		scene_clear(scene);
		scene->setup = setup_ref(sample->setup);
	}
	/* Capped, so that a cgroup outlasts the long sample that removed it by a few more. */
	scene->elapsed_ns += MIN(sample->interval_ns, NS_PER_S);
	tree_apply(&scene->tree, sample, scene->elapsed_ns + LINGER_NS);
	tree_forget(&scene->tree, scene->elapsed_ns, scene->elapsed_ns);
}

void scene_describe(const struct scene *scene, const struct sample *next, struct sample *out)
{
	if (scene_leads_to(scene, next) && scene->tree.root)
		tree_describe(scene->tree.root, out);
}

uint64_t scene_start_ns(const struct sample *sample)
{
	return sample->time_ns - MIN(sample->interval_ns, sample->time_ns);
}
