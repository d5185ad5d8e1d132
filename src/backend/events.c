#include "backend/events_private.h"

#include <inttypes.h>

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

void events_insert_default(struct events *events, int index, const char *name)
{
	struct selector *event = &events->at[index];

	memmove(event + 1, event, (size_t)(events->count++ - index) * sizeof(*event));
	*event = (struct selector){ .name = xstrdup(name) };
	selector_from_generic(event, name, &events->kinds);
}

void events_remove(struct events *events, uint32_t mask)
{
	int kept = 0;

	for (int i = 0; i < events->count; i++) {
		if (mask & 1U << i)
			selector_clear(&events->at[i]);
		else
			events->at[kept++] = events->at[i];
	}
	events->count = kept;
}

/* Moves `event` into the list, in place of any default of its name. */
static int adopt(struct events *events, struct selector *event, struct error *error)
{
	int index = events_find(events, event->name);

	if (index >= 0 && events->at[index].asked &&
	    strcmp(events->at[index].spec, event->spec) != 0)
		return error_usage(error, "-e: two events are named '%s'; give one another name",
				   event->name);
	if (index < 0 && events->count == EVENT_LIMIT)
		return error_usage(error, "-e: more than %d events; leave some out", EVENT_LIMIT);
	if (index >= 0)
		selector_clear(&events->at[index]);
	else
		index = events->count++;
	events->at[index] = *event;
	events->at[index].asked = true;
	*event = (struct selector){ 0 };
	return 0;
}

/* Whether the white space before `next` lies inside an item that so far ends with `last`. */
static bool joins(char last, char next, int slashes)
{
	return slashes == 1 || last == '=' || last == ':' || (next && strchr("=:/", next));
}

/* Copies the next item without its white space. Braces, perf's mark of a group, only separate. */
static char *take_item(const char **list)
{
	char *item = xcalloc(strlen(*list) + 1, 1), *end = item;
	const char *at = *list;

	for (int slashes = 0; *at && (slashes == 1 || !strchr(",{}", *at));) {
		const size_t gap = strspn(at, SPACES);

		if (gap && end > item && !joins(end[-1], at[gap], slashes))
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
		autofree char *item = take_item(&list);
		struct selector event;

		result = selector_parse(&event, item, &events->kinds, error);
		if (!result)
			result = adopt(events, &event, error);
		selector_clear(&event);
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

	core_kinds_init(&events->kinds, topology);
	if (!list || list[strspn(list, SPACES)] == '+')
		for (int role = 0; role < ROLE_COUNT; role++)
			events_insert_default(events, role, role_names[role]);
	if (!list || !add_list(events, list, error))
		return events;
	events_free(events);
	return NULL;
}

void events_free(struct events *events)
{
	if (events)
		events_remove(events, UINT32_MAX);
	free(events);
}

int events_count(const struct events *events)
{
	return events->count;
}

bool events_encode(const struct events *events, int event, uint32_t cpu,
		   struct perf_event_attr *attr)
{
	const struct selector *chosen = &events->at[event];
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
	attr->exclude_guest = encoding->exclude_guest;
	return true;
}

uint32_t events_hardware(const struct events *events)
{
	uint32_t mask = 0;

	for (int i = 0; i < events->count; i++)
		mask |= (uint32_t)events->at[i].hardware << i;
	return mask;
}

uint32_t events_filtered(const struct events *events)
{
	uint32_t mask = 0;

	for (int i = 0; i < events->count; i++)
		mask |= (uint32_t)(events->at[i].exclude_user || events->at[i].exclude_kernel) << i;
	return mask;
}

bool events_same_mode(const struct events *events, int one, int other)
{
	return events->at[one].exclude_user == events->at[other].exclude_user &&
	       events->at[one].exclude_kernel == events->at[other].exclude_kernel;
}

static char *encoding_text(const struct selector *event, int kinds)
{
	char *text =
		xasprintf("%s%s", event->exclude_user ? "" : "u", event->exclude_kernel ? "" : "k");

	for (const struct encoding *on = event->on; on < event->on + kinds; on++) {
		autofree char *before = text;

		text = on->present ? xasprintf("%s/%" PRIu32 ":%" PRIx64 ":%" PRIx64 ":%" PRIx64,
					       before, on->type, on->config[0], on->config[1],
					       on->config[2])
				   : xasprintf("%s/", before);
	}
	return text;
}

void events_describe(const struct events *events, struct setup *setup)
{
	for (const struct selector *event = events->at; event < events->at + events->count;
	     event++) {
		autofree char *encoding = encoding_text(event, events->kinds.count);

		setup_add_event(setup, event->name, event->spec, encoding);
	}
	const int misses = setup_find_event(setup, role_names[ROLE_MISSES]);

	if (misses >= 0)
		setup->cache_level =
			xstrdup(selector_cache_level(&events->at[misses], &events->kinds));
}

void events_warn(const struct events *events, struct sample *sample)
{
	if (events->no_pmu)
		sample_warn(sample, "no_pmu", "%s", events->no_pmu);
	if (events->no_cache_events)
		sample_warn(sample, "no_cache_events", "%s", events->no_cache_events);
	for (int i = 0; i < events->count; i++)
		for (int kind = 0; kind < events->kinds.count; kind++)
			if (!events->at[i].on[kind].present)
				sample_warn(sample, "partial_events",
					    "%s is absent for whatever ran on the cores of %s",
					    events->at[i].name, events->kinds.pmus[kind]->name);
}
