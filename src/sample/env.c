#include "sample/env.h"

#include <assert.h>

#include "base/text.h"
#include "sample/schema.h"

const char *const default_events[] = { EVENT_CYCLES, EVENT_INSTRUCTIONS, EVENT_REFERENCES,
				       EVENT_MISSES, NULL };

struct env *env_new(void)
{
	return env_ref(xcalloc(1, sizeof(struct env)));
}

struct env *env_copy(const struct env *env)
{
	struct env *copy = env_new();

	*copy = *env;
	copy->references = 1;
	memset(&copy->cpus, 0, sizeof(copy->cpus));
	memset(&copy->members, 0, sizeof(copy->members));
	schema_copy_strings(&schema_env, copy);
	vec_each(cpu, &env->cpus)
		vec_push(&copy->cpus, *cpu);
	for (int i = 0; i < env->event_count; i++)
		schema_copy_strings(&schema_env_events, &copy->events[i]);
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
	schema_free_strings(&schema_env, env);
	vec_free(&env->cpus);
	vec_each(member, &env->members)
		free(member->spec);
	vec_free(&env->members);
	for (int i = 0; i < env->event_count; i++)
		schema_free_strings(&schema_env_events, &env->events[i]);
	free(env);
}

void env_add_event(struct env *env, const char *name, const char *spec, const char *encoding)
{
	assert(env->event_count < EVENT_LIMIT);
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
	    a->event_count != b->event_count || a->added_numbers != b->added_numbers)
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
