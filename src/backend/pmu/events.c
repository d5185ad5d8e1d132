#include "backend/pmu/events.h"

#include <assert.h>
#include <inttypes.h>
#include <sys/param.h>

#include "backend/pmu/family.h"
#include "base/text.h"

#define SPACES " \t\r\n"

enum {
	LIST_LONGEST = 4096
};

int events_find(const struct events *events, const char *name)
{
	for (int i = 0; i < events->count; i++)
		if (!strcmp(events->at[i].name, name))
			return i;
	return -1;
}

void events_insert_default(struct events *events, int index, const char *name, const char *spec)
{
	struct parsed_event *event = &events->at[index];
	autofree char *text = xasprintf("%s=%s", name, spec);
	struct error ignored;

	assert(events->count < EVENT_LIMIT && index <= events->count);
	memmove(event + 1, event, (size_t)(events->count - index) * sizeof(*event));
	events->count++;
	event_parse(event, text, &events->kinds, &ignored);
}

void events_use_generic_cache(struct events *events)
{
	static const char *const names[] = { EVENT_REFERENCES, EVENT_MISSES };
	/* The defaults stand first, and these two follow cycles and instructions. */
	const int first = 2;

	for (int i = 0; i < (int)ARRAY_SIZE(names); i++) {
		const int index = events_find(events, names[i]);

		if (index >= 0 && events->at[index].asked)
			continue;
		if (index >= 0)
			events_remove(events, 1U << index);
		if (events->count < EVENT_LIMIT)
			events_insert_default(events, first + i, names[i], names[i]);
	}
}

void events_remove(struct events *events, uint32_t mask)
{
	int kept = 0;

	for (int i = 0; i < events->count; i++) {
		if (mask & 1U << i)
			parsed_event_clear(&events->at[i]);
		else
			events->at[kept++] = events->at[i];
	}
	memset(&events->at[kept], 0, (size_t)(events->count - kept) * sizeof(events->at[0]));
	events->count = kept;
}

/* Moves `event` into the list, in place of any default of its name. */
static int add_event(struct events *events, struct parsed_event *event, struct error *error)
{
	int index = events_find(events, event->name);

	if (index >= 0 && events->at[index].asked &&
	    strcmp(events->at[index].spec, event->spec) != 0)
		return error_usage(error, "-e: two events are named '%s'; give one another name",
				   event->name);
	if (index < 0 && events->count == EVENT_LIMIT)
		return error_usage(error, "-e: more than %d events; leave some out", EVENT_LIMIT);
	if (index >= 0)
		parsed_event_clear(&events->at[index]);
	else
		index = events->count++;
	events->at[index] = *event;
	events->at[index].asked = true;
	*event = (struct parsed_event){ 0 };
	return 0;
}

/* Copies the next item without its white space. Braces, perf's mark of a group, only separate. */
static char *next_item(const char **list)
{
	char *item = xcalloc(strlen(*list) + 1, 1), *end = item;
	const char *at = *list;

	for (int slashes = 0; *at && (slashes == 1 || !strchr(",{}", *at));) {
		const size_t gap = strspn(at, SPACES);

		/* White space ends the item, but not between slashes or next to '=' or ':'. */
		if (gap && end > item && slashes != 1 && !strchr("=:", end[-1]) &&
		    !(at[gap] && strchr("=:/", at[gap])))
			break;
		if (!gap) {
			slashes += *at == '/';
			*end++ = *at++;
		}
		at += gap;
	}
	*list = at;
	return item;
}

static int add_list(struct events *events, const char *list, struct error *error)
{
	int result = 0, items = 0;

	for (; !result && *(list += strspn(list, "+,{}" SPACES)); items++) {
		autofree char *item = next_item(&list);
		struct parsed_event event;

		result = event_parse(&event, item, &events->kinds, error);
		if (!result)
			result = add_event(events, &event, error);
		parsed_event_clear(&event);
	}
	if (!items)
		return error_usage(error,
				   "-e: no event is given; list them like cycles,instructions");
	return result;
}

struct events *events_parse(const char *list, const struct topology *topology, struct error *error)
{
	if (list && strlen(list) > LIST_LONGEST) {
		error_usage(error, "-e: the list is longer than %d bytes; shorten it",
			    LIST_LONGEST);
		return NULL;
	}
	struct events *events = xcalloc(1, sizeof(*events));

	const struct cpu_family *family = cpu_family_find(topology);
	const bool defaults = !list || list[strspn(list, SPACES)] == '+';

	core_kinds_init(&events->kinds, topology);
	events->family = cpu_family_name(family, topology);
	events->exclude_guests = topology_has_mediated_pmu(topology);
	for (int i = 0; defaults && default_events[i]; i++)
		events_insert_default(events, i, default_events[i], default_events[i]);
	if (list && add_list(events, list, error)) {
		events_free(events);
		return NULL;
	}
	if (!defaults || !family || !family->shared_misses)
		return events;
	const int references = events_find(events, EVENT_REFERENCES);
	const int misses = events_find(events, EVENT_MISSES);

	assert(references >= 0 && misses >= 0);
	/* Whoever names one cache event gets the generic other, which may be of its level. */
	if (events->at[references].asked || events->at[misses].asked)
		return events;
	events_remove(events, 1U << references | 1U << misses);
	events_insert_default(events, references, EVENT_MISSES, family->shared_misses);
	if (family->shared_references)
		events_insert_default(events, references, EVENT_REFERENCES,
				      family->shared_references);
	return events;
}

void events_free(struct events *events)
{
	for (size_t slot = 0; events && slot < ARRAY_SIZE(events->at); slot++)
		parsed_event_clear(&events->at[slot]);
	free(events);
}

uint32_t events_listed(const struct events *events)
{
	return (1U << events->count) - 1;
}

uint32_t events_together(const struct events *events)
{
	return events_listed(events) & ~events->apart;
}

int events_most_counters(const struct events *events)
{
	return MAX(events->count, events->group_count ? TURN_COUNTERS : 0);
}

uint32_t events_counting(const struct events *events, const char *spec)
{
	uint32_t mask = 0;

	for (int slot = 0; slot < SLOT_LIMIT; slot++)
		mask |= (uint32_t)text_equal(events->at[slot].spec, spec) << slot;
	return mask;
}

uint32_t events_named(const struct events *events, const char *name)
{
	struct env names = { .event_count = events->count };

	for (int i = 0; i < events->count; i++)
		names.events[i].name = events->at[i].name;
	const int event = env_find_event(&names, name);

	return event < 0 ? 0 : 1U << event;
}

uint32_t events_may_stay_zero(const struct events *events)
{
	uint32_t mask = 0;

	for (int slot = 0; slot < SLOT_LIMIT; slot++)
		mask |= (uint32_t)events->at[slot].may_stay_zero << slot;
	return mask;
}

bool events_encode(const struct events *events, int event, uint32_t cpu,
		   struct perf_event_attr *attr)
{
	const struct parsed_event *chosen = &events->at[event];
	const int kind = chosen->hardware ? core_kinds_of(&events->kinds, cpu) : 0;

	if (kind < 0 || !chosen->on[kind].present)
		return false;
	const struct encoding *encoding = &chosen->on[kind];

	attr->size = sizeof(*attr);
	attr->type = encoding->type;
	attr->config = encoding->config[0];
	attr->config1 = encoding->config[1];
	attr->config2 = encoding->config[2];
	attr->exclude_user = chosen->exclude_user;
	attr->exclude_kernel = chosen->exclude_kernel;
	attr->exclude_hv = chosen->exclude_user || chosen->exclude_kernel;
	attr->exclude_guest =
		encoding->exclude_guest || (chosen->hardware && events->exclude_guests);
	return true;
}

uint32_t events_hardware(const struct events *events)
{
	uint32_t mask = 0;

	for (int i = 0; i <= SPARE_SLOT; i++)
		mask |= (uint32_t)events->at[i].hardware << i;
	return mask;
}

uint32_t events_filtered(const struct events *events)
{
	uint32_t mask = events->exclude_guests ? events_hardware(events) : 0;

	for (int i = 0; i < SLOT_LIMIT; i++)
		mask |= (uint32_t)(events->at[i].exclude_user || events->at[i].exclude_kernel) << i;
	return mask;
}

bool events_same_mode(const struct events *events, int one, int other)
{
	return events->at[one].exclude_user == events->at[other].exclude_user &&
	       events->at[one].exclude_kernel == events->at[other].exclude_kernel;
}

static char *cache_level_of(const struct events *events, const char *name, bool misses)
{
	const uint32_t bit = events_named(events, name);

	if (!bit)
		return NULL;
	return xstrdup(
		parsed_event_cache_level(&events->at[__builtin_ctz(bit)], &events->kinds, misses));
}

void events_describe(const struct events *events, struct env *env)
{
	for (int i = 0; i < events->count; i++) {
		const struct parsed_event *event = &events->at[i];
		autofree char *encoding = xasprintf("%s%s", event->exclude_user ? "" : "u",
						    event->exclude_kernel ? "" : "k");

		for (const struct encoding *on = event->on; on < event->on + events->kinds.count;
		     on++) {
			autofree char *before = encoding;

			encoding = on->present ? xasprintf("%s/%" PRIu32 ":%" PRIx64 ":%" PRIx64
							   ":%" PRIx64,
							   before, on->type, on->config[0],
							   on->config[1], on->config[2])
					       : xasprintf("%s/", before);
		}

		env_add_event(env, event->name, event->spec, encoding);
		env->events[i].implied = !event->asked;
	}
	for (const struct event_group *group = events->groups;
	     group < events->groups + events->group_count; group++)
		for (int slot = SLOT_LIMIT - 1; slot >= 0; slot--)
			if (group->members >> slot & 1)
				vec_push(&env->members,
					 ((struct env_member){ xstrdup(events->at[slot].spec),
							       (uint32_t)slot,
							       (uint32_t)group->slot }));
	if (events->kinds.pmus[0])
		env->family = xstrdup(events->family);
	env->cache_level = cache_level_of(events, EVENT_MISSES, true);
	env->references_level = cache_level_of(events, EVENT_REFERENCES, false);
}

void events_warn(const struct events *events, struct sample *sample)
{
	if (events->no_pmu)
		sample_warn(sample, "no_pmu", "%s", events->no_pmu);
	if (events->no_cache_events)
		sample_warn(sample, "no_cache_events", "%s", events->no_cache_events);
	if (events->exclude_guests && events_hardware(events) & events_listed(events))
		sample_warn(sample, "mediated_pmu",
			    "KVM lends the counters to guests, so a virtual machine's counts are "
			    "only those of its time in the host");
	for (int i = 0; i < events->count; i++)
		for (int kind = 0; kind < events->kinds.count; kind++)
			if (!events->at[i].on[kind].present)
				sample_warn(sample, "partial_events",
					    "%s is absent for whatever ran on the cores of %s",
					    events->at[i].name, events->kinds.pmus[kind]->name);
}
