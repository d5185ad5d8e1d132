#include "sample/env.h"
#include "base/text.h"

const char *const default_events[] = { EVENT_CYCLES, EVENT_INSTRUCTIONS, EVENT_REFERENCES,
				       EVENT_MISSES, NULL };

struct setup *setup_new(void)
{
	return setup_ref(xcalloc(1, sizeof(struct setup)));
}

struct setup *setup_copy(const struct setup *setup)
{
	struct setup *copy = setup_new();

	copy->host = xstrdup(setup->host);
	copy->boot_id = xstrdup(setup->boot_id);
	copy->kernel = xstrdup(setup->kernel);
	copy->cpu_model = xstrdup(setup->cpu_model);
	copy->backend = xstrdup(setup->backend);
	copy->hierarchy = xstrdup(setup->hierarchy);
	copy->mount = xstrdup(setup->mount);
	copy->cache_level = xstrdup(setup->cache_level);
	copy->references_level = xstrdup(setup->references_level);
	copy->family = xstrdup(setup->family);
	copy->shared = setup->shared;
	vec_each(cpu, &setup->cpus)
		vec_push(&copy->cpus, *cpu);
	for (int i = 0; i < setup->event_count; i++) {
		setup_add_event(copy, setup->events[i].name, setup->events[i].spec,
				setup->events[i].encoding);
		copy->events[i].implied = setup->events[i].implied;
	}
	vec_each(member, &setup->members) {
		vec_push(&copy->members, *member);
		vec_last(&copy->members)->spec = xstrdup(member->spec);
	}
	return copy;
}

struct setup *setup_ref(struct setup *setup)
{
	if (setup)
		setup->references++;
	return setup;
}

void setup_unref(struct setup *setup)
{
	if (!setup || --setup->references)
		return;
	free(setup->host);
	free(setup->boot_id);
	free(setup->kernel);
	free(setup->cpu_model);
	free(setup->backend);
	free(setup->hierarchy);
	free(setup->mount);
	free(setup->cache_level);
	free(setup->references_level);
	free(setup->family);
	vec_free(&setup->cpus);
	vec_each(member, &setup->members)
		free(member->spec);
	vec_free(&setup->members);
	for (int i = 0; i < setup->event_count; i++) {
		free(setup->events[i].name);
		free(setup->events[i].spec);
		free(setup->events[i].encoding);
	}
	free(setup);
}

void setup_add_event(struct setup *setup, const char *name, const char *spec, const char *encoding)
{
	setup->events[setup->event_count++] =
		(struct setup_event){ xstrdup(name), xstrdup(spec), xstrdup(encoding), false };
}

int setup_find_event(const struct setup *setup, const char *name)
{
	const size_t length = strlen(name);
	int found = -1, modified = 0;

	for (int i = 0; i < setup->event_count; i++) {
		const char *candidate = setup->events[i].name;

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

uint64_t setup_alike_domains(const struct setup *setup, uint64_t domains)
{
	uint64_t alike = 0;

	vec_each(cpu, &setup->cpus) {
		if (!((domains & ~alike) >> cpu->domain & 1))
			continue;
		vec_each(other, &setup->cpus)
			if (!strcmp(other->core_type, cpu->core_type))
				alike |= UINT64_C(1) << other->domain;
	}
	return alike;
}

bool setup_compatible(const struct setup *a, const struct setup *b)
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
	/* A setup without groups leaves their slots at zero, which covers no time. */
	if (!a->members.len || !b->members.len)
		return true;
	if (a->members.len != b->members.len)
		return false;
	for (size_t i = 0; i < a->members.len; i++) {
		const struct setup_member *one = &a->members.at[i], *other = &b->members.at[i];

		if (one->slot != other->slot || one->group != other->group ||
		    strcmp(one->spec, other->spec) != 0)
			return false;
	}
	return true;
}
