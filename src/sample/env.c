#include "sample/env.h"
#include "base/text.h"

const char *const default_events[] = { EVENT_CYCLES, EVENT_INSTRUCTIONS, EVENT_REFERENCES,
				       EVENT_MISSES, NULL };

struct env *env_new(void)
{
	return env_ref(xcalloc(1, sizeof(struct env)));
}

struct env *env_copy(const struct env *env)
{
	struct env *copy = env_new();

	copy->host = xstrdup(env->host);
	copy->boot_id = xstrdup(env->boot_id);
	copy->kernel = xstrdup(env->kernel);
	copy->cpu_model = xstrdup(env->cpu_model);
	copy->backend = xstrdup(env->backend);
	copy->hierarchy = xstrdup(env->hierarchy);
	copy->mount = xstrdup(env->mount);
	copy->cache_level = xstrdup(env->cache_level);
	copy->references_level = xstrdup(env->references_level);
	copy->family = xstrdup(env->family);
	copy->shared = env->shared;
	vec_each(cpu, &env->cpus)
		vec_push(&copy->cpus, *cpu);
	for (int i = 0; i < env->event_count; i++) {
		env_add_event(copy, env->events[i].name, env->events[i].spec,
			      env->events[i].encoding);
		copy->events[i].implied = env->events[i].implied;
	}
	vec_each(member, &env->members) {
		vec_push(&copy->members, *member);
		vec_last(&copy->members)->spec = xstrdup(member->spec);
	}
	return copy;
}

struct env *env_ref(struct env *env)
{
	if (env)
		env->references++;
	return env;
}

void env_unref(struct env *env)
{
	if (!env || --env->references)
		return;
	free(env->host);
	free(env->boot_id);
	free(env->kernel);
	free(env->cpu_model);
	free(env->backend);
	free(env->hierarchy);
	free(env->mount);
	free(env->cache_level);
	free(env->references_level);
	free(env->family);
	vec_free(&env->cpus);
	vec_each(member, &env->members)
		free(member->spec);
	vec_free(&env->members);
	for (int i = 0; i < env->event_count; i++) {
		free(env->events[i].name);
		free(env->events[i].spec);
		free(env->events[i].encoding);
	}
	free(env);
}

void env_add_event(struct env *env, const char *name, const char *spec, const char *encoding)
{
	env->events[env->event_count++] =
		(struct env_event){ xstrdup(name), xstrdup(spec), xstrdup(encoding), false };
}

int env_find_event(const struct env *env, const char *name)
{
	const size_t length = strlen(name);
	int found = -1, modified = 0;

	for (int i = 0; i < env->event_count; i++) {
		const char *candidate = env->events[i].name;

		if (strncmp(candidate, name, length) != 0)
			continue;
		if (!candidate[length])
			return i;
		if (candidate[length] == ':') {
			found = i;
			modified++;
		}
	}
	return modified == 1 ? found : -1;
}

uint64_t env_alike_domains(const struct env *env, uint64_t domains)
{
	uint64_t alike = 0;

	vec_each(cpu, &env->cpus) {
		if (!((domains & ~alike) >> cpu->domain & 1))
			continue;
		vec_each(other, &env->cpus)
			if (!strcmp(other->core_type, cpu->core_type))
				alike |= UINT64_C(1) << other->domain;
	}
	return alike;
}

bool env_compatible(const struct env *a, const struct env *b)
{
	if (a == b)
		return true;
	if (!text_equal(a->boot_id, b->boot_id) || !text_equal(a->hierarchy, b->hierarchy) ||
	    a->event_count != b->event_count)
		return false;
	for (int i = 0; i < a->event_count; i++)
		if (!text_equal(a->events[i].name, b->events[i].name) ||
		    !text_equal(a->events[i].spec, b->events[i].spec))
			return false;
	/* An env without groups leaves their slots at zero, which covers no time. */
	if (!a->members.len || !b->members.len)
		return true;
	if (a->members.len != b->members.len)
		return false;
	for (size_t i = 0; i < a->members.len; i++) {
		const struct env_member *one = &a->members.at[i], *other = &b->members.at[i];

		if (one->slot != other->slot || one->group != other->group ||
		    strcmp(one->spec, other->spec) != 0)
			return false;
	}
	return true;
}
