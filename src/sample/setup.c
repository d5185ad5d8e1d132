#include "sample/setup.h"
#include "base/text.h"

const char *const role_names[ROLE_COUNT] = {
	[ROLE_CYCLES] = "cycles",
	[ROLE_INSTRUCTIONS] = "instructions",
	[ROLE_REFERENCES] = "cache-references",
	[ROLE_MISSES] = "cache-misses",
};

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
	copy->shared = setup->shared;
	vec_each(cpu, &setup->cpus)
		vec_push(&copy->cpus, *cpu);
	for (int i = 0; i < setup->event_count; i++)
		setup_add_event(copy, setup->events[i].name, setup->events[i].spec,
				setup->events[i].encoding);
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
	vec_free(&setup->cpus);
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
		(struct setup_event){ xstrdup(name), xstrdup(spec), xstrdup(encoding) };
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
	return true;
}
