#include "share/client/event_map.h"

#include <sys/param.h>

#include "base/text.h"
#include "sample/filter/filter.h"

void event_map_clear(struct event_map *event_map)
{
	env_unref(event_map->theirs);
	env_unref(event_map->ours);
	*event_map = (struct event_map){ 0 };
}

/* Which cache the defaults count is found out by trial, and the collector's finding holds. */
static int find_counterpart(const struct env_event *event, const struct env *theirs)
{
	for (int i = 0; i < theirs->event_count; i++)
		if (!strcmp(theirs->events[i].encoding, event->encoding))
			return i;
	if (!event->implied || !text_starts_with(event->name, "cache-"))
		return -1;
	const int namesake = env_find_event(theirs, event->name);

	return namesake >= 0 && !strcmp(theirs->events[namesake].name, event->name) ? namesake : -1;
}

static int match_events(struct event_map *event_map, const struct env *wanted_env,
			const struct env *theirs, struct error *error)
{
	if (wanted_env->backend && strcmp(wanted_env->backend, theirs->backend) != 0)
		return error_set(error, "uses the %s backend, not %s", theirs->backend,
				 wanted_env->backend);
	if (wanted_env->hierarchy && strcmp(wanted_env->hierarchy, theirs->hierarchy) != 0)
		return error_set(error, "follows the %s hierarchy, not %s", theirs->hierarchy,
				 wanted_env->hierarchy);
	for (size_t i = 0; i < wanted_env->cpus.len; i++)
		if (wanted_env->cpus.len != theirs->cpus.len ||
		    wanted_env->cpus.at[i].id != theirs->cpus.at[i].id)
			return error_set(error, "counts on other CPUs");
	event_map->count = 0;
	for (int i = 0; i < wanted_env->event_count; i++) {
		const struct env_event *event = &wanted_env->events[i];
		const int counterpart = find_counterpart(event, theirs);

		if (counterpart < 0 && event->implied && !strcmp(event->name, EVENT_REFERENCES))
			continue;
		if (counterpart < 0)
			return error_set(error, "does not count %s", event->spec);
		event_map->wanted_events[event_map->count] = i;
		event_map->events[event_map->count++] = counterpart;
	}
	for (; !wanted_env->event_count && event_map->count < theirs->event_count;
	     event_map->count++)
		event_map->events[event_map->count] = event_map->count;
	return 0;
}

int event_map_check_successor(const struct env *wanted_env, const struct env *theirs,
			      struct error *error)
{
	struct env needed = *theirs;
	struct event_map unused;

	needed.backend = NULL;
	if (!wanted_env->hierarchy)
		needed.hierarchy = NULL;
	return match_events(&unused, &needed, wanted_env, error);
}

void event_map_add_events(struct env *wanted_env, const struct env *theirs)
{
	for (int i = 0; i < theirs->event_count && wanted_env->event_count < EVENT_LIMIT; i++) {
		const struct env_event *event = &theirs->events[i];
		const int namesake = env_find_event(wanted_env, event->name);

		if (namesake >= 0 && !strcmp(wanted_env->events[namesake].name, event->name))
			continue;
		env_add_event(wanted_env, event->name, event->spec, event->encoding);
		if (!wanted_env->cache_level && !strcmp(event->name, EVENT_MISSES))
			wanted_env->cache_level = xstrdup(theirs->cache_level);
		if (!wanted_env->references_level && !strcmp(event->name, EVENT_REFERENCES))
			wanted_env->references_level = xstrdup(theirs->references_level);
	}
}

static struct env *make_our_env(const struct event_map *event_map, const struct env *wanted_env,
				const struct env *theirs)
{
	struct env blend = *theirs;

	blend.shared = true;
	blend.mount = wanted_env->mount ?: theirs->mount;
	if (!wanted_env->event_count)
		return env_copy(&blend);
	blend.event_count = event_map->count;
	blend.cache_level = wanted_env->cache_level;
	blend.references_level = wanted_env->references_level;
	for (int i = 0; i < event_map->count; i++) {
		const struct env_event *counted = &theirs->events[event_map->events[i]];

		blend.events[i] = wanted_env->events[event_map->wanted_events[i]];
		if (!strcmp(blend.events[i].encoding, counted->encoding))
			continue;
		blend.events[i] = *counted;
		if (!strcmp(counted->name, EVENT_MISSES))
			blend.cache_level = theirs->cache_level;
		else
			blend.references_level = theirs->references_level;
	}
	/* Ours can be the longer list, by naming one of theirs twice. */
	vec_each(member, &theirs->members)
		if ((int)MIN(member->slot, member->group) < event_map->count)
			blend.members.len = 0;
	return env_copy(&blend);
}

static uint64_t project_bits(const struct event_map *event_map, uint64_t theirs)
{
	uint64_t ours = theirs & ~MISSING_EVENTS;

	for (int i = 0; i < event_map->count; i++)
		ours |= (theirs >> event_map->events[i] & 1) << i;
	return ours;
}

static void project_counts(struct counts *counts, const void *context)
{
	const struct event_map *event_map = context;
	const size_t listed = (size_t)MAX(event_map->count, event_map->theirs->event_count);
	uint64_t ours[EVENT_LIMIT] = { 0 };

	for (int i = 0; i < event_map->count; i++)
		ours[i] = counts->events[event_map->events[i]];
	memcpy(counts->events, ours, listed * sizeof(ours[0]));
	counts->missing = project_bits(event_map, counts->missing);
}

int event_map_project(struct event_map *event_map, const struct env *wanted_env,
		      struct sample *sample, struct error *error)
{
	if (sample->env != event_map->theirs) {
		event_map_clear(event_map);
		if (match_events(event_map, wanted_env, sample->env, error))
			return -1;
		event_map->theirs = env_ref(sample->env);
		event_map->ours = make_our_env(event_map, wanted_env, sample->env);
	}
	env_unref(sample->env);
	sample->env = env_ref(event_map->ours);
	sample->absent = project_bits(event_map, sample->absent);
	sample_each_counts(sample, project_counts, event_map);
	return 0;
}
