#include "backend/pmu/parse/event_parse.h"

#include <inttypes.h>

#include "base/text.h"

#define NAME_BYTES "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"

enum {
	NAME_LONGEST = 64
};

void core_kinds_init(struct core_kinds *kinds, const struct topology *topology)
{
	*kinds = (struct core_kinds){ .topology = topology };
	vec_each(pmu, &topology->pmus)
		if (pmu->core && kinds->count < CORE_KIND_LIMIT)
			kinds->pmus[kinds->count++] = pmu;
	if (!kinds->count)
		kinds->count = 1;
}

int core_kinds_of(const struct core_kinds *kinds, uint32_t cpu)
{
	if (kinds->count == 1)
		return 0;
	for (int kind = 0; kind < kinds->count; kind++)
		if (cpu_list_has(&kinds->pmus[kind]->cpus, cpu))
			return kind;
	return -1;
}

void parsed_event_set_everywhere(struct parsed_event *event, const struct core_kinds *kinds,
				 uint32_t type, uint64_t config)
{
	event->hardware = type != PERF_TYPE_SOFTWARE;
	for (int kind = 0; kind < kinds->count; kind++) {
		struct encoding *encoding = &event->on[kind];

		*encoding =
			(struct encoding){ .present = true, .type = type, .config = { config } };
		if (kinds->count == 1 || !event->hardware)
			continue;
		if (type == PERF_TYPE_RAW)
			encoding->type = kinds->pmus[kind]->type;
		else
			encoding->config[0] |= (uint64_t)kinds->pmus[kind]->type
					       << PERF_PMU_TYPE_SHIFT;
	}
}

void parsed_event_clear(struct parsed_event *event)
{
	free(event->name);
	free(event->spec);
	*event = (struct parsed_event){ 0 };
}

void hint_offer(struct hint *hint, const char *name)
{
	const size_t distance = text_distance(hint->typed, name);

	if (*hint->name && distance >= hint->distance)
		return;
	hint->distance = distance;
	snprintf(hint->name, sizeof(hint->name), "%s", name);
}

static int event_parse_raw(struct parsed_event *event, const char *text,
			   const struct core_kinds *kinds)
{
	if (*text != 'r' && *text != 'R')
		return 0;
	const char *digits = text + (strncasecmp(text, "r0x", 3) ? 1 : 3);
	const size_t length = strspn(digits, "0123456789abcdefABCDEF");
	const uint64_t config = strtoull(digits, NULL, 16);

	if (!length || length > 16 || digits[length])
		return 0;
	event->spec = xasprintf("r%" PRIx64, config);
	parsed_event_set_everywhere(event, kinds, PERF_TYPE_RAW, config);
	return 1;
}

/* SUBSYSTEM:NAME, in lower case as the kernel has them. */
static bool is_tracepoint(const char *text)
{
	static const char bytes[] = "abcdefghijklmnopqrstuvwxyz0123456789_-*";
	const char *colon = text + strspn(text, bytes);

	return colon > text && *colon == ':' && colon[1] && !colon[1 + strspn(colon + 1, bytes)];
}

static int encode_event(struct parsed_event *event, const char *text,
			const struct core_kinds *kinds, struct error *error)
{
	autofree char *head = xstrndup(text, strcspn(text, ":"));
	const char *tail = text + strlen(head);
	int found = event_parse_generic(event, head, kinds) || event_parse_raw(event, head, kinds);

	/* perf's other modifiers would otherwise read as part of an unknown name. */
	if (found && *tail)
		return error_usage(error, "-e: unknown modifier '%.20s' on %s; use :u or :k", tail,
				   head);
	if (!found)
		found = event_parse_sysfs(event, text, kinds, error);
	if (!found)
		found = event_parse_vendor(event, text, kinds, error);
	if (found)
		return found < 0 ? -1 : 0;
	struct hint hint = { .typed = text };

	event_hint_generic(&hint);
	event_hint_sysfs(&hint, kinds);
	event_hint_vendor(&hint);
	if (hint.distance <= 1 + strlen(text) / 3 &&
	    (!is_tracepoint(text) || strchr(hint.name, ':')))
		return error_usage(error, "-e: unknown event '%.80s'; did you mean %s?", text,
				   hint.name);
	if (is_tracepoint(text))
		return error_usage(
			error,
			"-e: '%.80s' looks like a tracepoint, which cgperf does not count; "
			"use context-switches or page-faults, `cgperf why` for waits and "
			"I/O, or `perf stat -G`",
			text);
	return error_usage(error,
			   "-e: unknown event '%.80s'; use a name from `perf list` such as "
			   "branch-misses, a raw code such as r4844, or PMU/TERM=VALUE/",
			   text);
}

/* Cuts ":u", ":k" and, after a PMU's closing slash, "u" and "k" off the end. */
static void take_modifiers(struct parsed_event *event, char *text)
{
	bool user = false, kernel = false;

	for (;;) {
		char *colon = strrchr(text, ':'), *slash = strrchr(text, '/');
		char *mark = colon ? colon : slash != strchr(text, '/') ? slash : NULL;

		if (!mark || !mark[1] || mark[1 + strspn(mark + 1, "ukUK")])
			break;
		user |= strpbrk(mark, "uU") != NULL;
		kernel |= strpbrk(mark, "kK") != NULL;
		mark[*mark == '/'] = '\0';
	}
	event->exclude_kernel = user && !kernel;
	event->exclude_user = kernel && !user;
}

int event_parse(struct parsed_event *event, const char *text, const struct core_kinds *kinds,
		struct error *error)
{
	const size_t head = strcspn(text, "=:/");
	const bool named = text[head] == '=';
	autofree char *body = xstrdup(named ? text + head + 1 : text);

	*event = (struct parsed_event){ .name = named ? xstrndup(text, head) : NULL };
	take_modifiers(event, body);
	if (!*body)
		return error_usage(error,
				   "-e: '%.80s' names no event; write it like cycles:u or "
				   "cache-misses=r4844",
				   text);
	if (encode_event(event, body, kinds, error))
		return -1;
	autofree char *bare = event->spec;

	event->spec = xasprintf("%s%s%s", bare, event->exclude_kernel ? ":u" : "",
				event->exclude_user ? ":k" : "");
	if (!event->name) {
		event->name = xstrdup(event->spec);
		return 0;
	}
	const size_t length = strspn(event->name, NAME_BYTES);
	struct parsed_event known = { 0 };

	if (!length || length > NAME_LONGEST || event->name[length])
		return error_usage(
			error,
			"-e: cannot name an event '%.80s'; use up to %d letters, digits, "
			"'.', '-' and '_'",
			event->name, NAME_LONGEST);
	/* A generic event's name takes that one's spelling, so that it feeds the same columns. */
	if (event_parse_generic(&known, event->name, kinds)) {
		free(event->name);
		event->name = known.spec;
	}
	return 0;
}
