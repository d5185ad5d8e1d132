#include "share/event_map.h"

#include <sys/param.h>
#include <sys/stat.h>

#include "base/text.h"

void cover_clear(struct cover *cover)
{
	setup_unref(cover->theirs);
	setup_unref(cover->ours);
	*cover = (struct cover){ 0 };
}

int cover_check_root(const struct setup *wish, const struct setup *theirs,
		     const struct welcome *welcome, struct error *error)
{
	struct stat status;

	if (welcome->restricted || stat(wish->mount ?: theirs->mount, &status) ||
	    status.st_ino == welcome->root)
		return 0;
	return error_set(error, "sees the tree from another cgroup namespace");
}

int cover_check_host_root(const char *given, const struct welcome *welcome, struct error *error)
{
	const struct host_root ours = host_root_of(given), theirs = welcome->host_root;

	if (!given || (ours.device == theirs.device && ours.inode == theirs.inode))
		return 0;
	return error_set(error, "reads names under another --host-root");
}

static bool same_cpus(const struct setup *wish, const struct setup *theirs)
{
	if (wish->cpus.len != theirs->cpus.len)
		return false;
	for (size_t i = 0; i < wish->cpus.len; i++)
		if (wish->cpus.at[i].id != theirs->cpus.at[i].id)
			return false;
	return true;
}

static int find_encoding(const struct setup *setup, const char *encoding)
{
	for (int i = 0; i < setup->event_count; i++)
		if (!strcmp(setup->events[i].encoding, encoding))
			return i;
	return -1;
}

/* Which cache the defaults count is found out by trial, and the collector's finding holds. */
static int find_counterpart(const struct setup_event *event, const struct setup *theirs)
{
	const int same = find_encoding(theirs, event->encoding);

	if (same >= 0 || !event->implied || !text_starts_with(event->name, "cache-"))
		return same;
	const int namesake = setup_find_event(theirs, event->name);

	return namesake >= 0 && !strcmp(theirs->events[namesake].name, event->name) ? namesake : -1;
}

static int match(struct cover *cover, const struct setup *wish, const struct setup *theirs,
		 struct error *error)
{
	if (wish->backend && strcmp(wish->backend, theirs->backend) != 0)
		return error_set(error, "uses the %s backend, not %s", theirs->backend,
				 wish->backend);
	if (wish->hierarchy && strcmp(wish->hierarchy, theirs->hierarchy) != 0)
		return error_set(error, "follows the %s hierarchy, not %s", theirs->hierarchy,
				 wish->hierarchy);
	if (wish->cpus.len && !same_cpus(wish, theirs))
		return error_set(error, "counts on other CPUs");
	cover->count = 0;
	for (int i = 0; i < wish->event_count; i++) {
		const struct setup_event *event = &wish->events[i];
		const int counterpart = find_counterpart(event, theirs);

		if (counterpart < 0 && event->implied && !strcmp(event->name, EVENT_REFERENCES))
			continue;
		if (counterpart < 0)
			return error_set(error, "does not count %s", event->spec);
		cover->wished[cover->count] = i;
		cover->events[cover->count++] = counterpart;
	}
	for (; !wish->event_count && cover->count < theirs->event_count; cover->count++)
		cover->events[cover->count] = cover->count;
	return 0;
}

int cover_check_successor(const struct setup *wish, const struct setup *theirs, struct error *error)
{
	struct setup needed = *theirs;
	struct cover unused;

	needed.backend = NULL;
	if (!wish->hierarchy)
		needed.hierarchy = NULL;
	return match(&unused, &needed, wish, error);
}

void cover_add_events(struct setup *wish, const struct setup *theirs)
{
	for (int i = 0; i < theirs->event_count && wish->event_count < EVENT_LIMIT; i++) {
		const struct setup_event *event = &theirs->events[i];
		const int namesake = setup_find_event(wish, event->name);

		if (namesake >= 0 && !strcmp(wish->events[namesake].name, event->name))
			continue;
		setup_add_event(wish, event->name, event->spec, event->encoding);
		if (!wish->cache_level && !strcmp(event->name, EVENT_MISSES))
			wish->cache_level = xstrdup(theirs->cache_level);
		if (!wish->references_level && !strcmp(event->name, EVENT_REFERENCES))
			wish->references_level = xstrdup(theirs->references_level);
	}
}

static struct setup *our_setup(const struct cover *cover, const struct setup *wish,
			       const struct setup *theirs)
{
	struct setup blend = *theirs;

	blend.shared = true;
	blend.mount = wish->mount ?: theirs->mount;
	if (!wish->event_count)
		return setup_copy(&blend);
	blend.event_count = cover->count;
	blend.cache_level = wish->cache_level;
	blend.references_level = wish->references_level;
	for (int i = 0; i < cover->count; i++) {
		const struct setup_event *counted = &theirs->events[cover->events[i]];

		blend.events[i] = wish->events[cover->wished[i]];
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
		if ((int)MIN(member->slot, member->group) < cover->count)
			blend.members.len = 0;
	return setup_copy(&blend);
}

static uint64_t project_bits(const struct cover *cover, uint64_t theirs)
{
	uint64_t ours = theirs & ~MISSING_EVENTS;

	for (int i = 0; i < cover->count; i++)
		ours |= (theirs >> cover->events[i] & 1) << i;
	return ours;
}

static void project_counts(const struct cover *cover, struct counts *counts)
{
	const size_t listed = (size_t)MAX(cover->count, cover->theirs->event_count);
	uint64_t ours[EVENT_LIMIT] = { 0 };

	for (int i = 0; i < cover->count; i++)
		ours[i] = counts->events[cover->events[i]];
	memcpy(counts->events, ours, listed * sizeof(ours[0]));
	counts->missing = project_bits(cover, counts->missing);
}

int cover_project(struct cover *cover, const struct setup *wish, struct sample *sample,
		  struct error *error)
{
	if (sample->setup != cover->theirs) {
		cover_clear(cover);
		if (match(cover, wish, sample->setup, error))
			return -1;
		cover->theirs = setup_ref(sample->setup);
		cover->ours = our_setup(cover, wish, sample->setup);
	}
	setup_unref(sample->setup);
	sample->setup = setup_ref(cover->ours);
	sample->absent = project_bits(cover, sample->absent);
	project_counts(cover, &sample->idle);
	project_counts(cover, &sample->unattributed);
	for (int table = 0; table < TABLE_COUNT; table++)
		vec_each(account, &sample->tables[table])
			project_counts(cover, &account->counts);
	return 0;
}
