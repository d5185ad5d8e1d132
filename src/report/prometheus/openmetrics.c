/* An exporter's counters as text. Names and labels are a contract: docs/reference/formats.md. */
#include "base/text.h"
#include "report/format/format.h"
#include "report/prometheus/exporter.h"
#include "sample/schema.h"

#define COUNTER_SUFFIX "_total"
#define NS_DECIMALS 9

struct exposition {
	FILE *stream;
	const struct exporter *exporter;
	enum dialect dialect;
	/* The family being written. */
	const char *name;
	bool in_seconds; /* its values are nanoseconds, written as seconds without rounding */
};

/* Appends to an allocated list, which may be NULL. Prometheus takes an empty value for none. */
static void add_label(char **labels, const char *name, const char *value)
{
	if (!value || !*value)
		return;
	autofree char *text = text_inert(value);
	autofree char *quoted = xcalloc(strlen(text) + 1, 2);
	char *end = quoted;

	for (const char *at = text; *at; at++) {
		if (*at == '\\' || *at == '"')
			*end++ = '\\';
		*end++ = *at;
	}
	format_append(labels, ",", "%s=\"%s\"", name, quoted);
}

char *openmetrics_labels(const struct node *node, const struct naming *naming,
			 const char *cache_level)
{
	autofree char *path = node_path(node);
	char *labels = NULL;

	add_label(&labels, "cgroup", path);
	for (int label = 0; naming && label < LABEL_COUNT; label++)
		add_label(&labels, label_names[label], naming->labels[label]);
	add_label(&labels, "cache_level", cache_level);
	return labels;
}

/* The name tells the type and the unit. */
static void begin_family(struct exposition *page, const char *name, const char *help)
{
	const bool counter = strstr(name, COUNTER_SUFFIX);
	const bool bare = counter && page->dialect == DIALECT_OPENMETRICS;
	const int length = (int)(strlen(name) - (bare ? strlen(COUNTER_SUFFIX) : 0));

	page->name = name;
	page->in_seconds = strstr(name, "_seconds");
	fprintf(page->stream, "# HELP %.*s %s\n# TYPE %.*s %s\n", length, name, help, length, name,
		counter ? "counter" : "gauge");
}

/* Ends the line. A page has so many values that printf() would be a large part of its cost. */
static void write_value(const struct exposition *page, uint64_t value)
{
	char text[sizeof(" 18446744073.709551615\n")];
	char *const end = text + sizeof(text), *start = end;
	const int decimals = page->in_seconds ? NS_DECIMALS : 0;

	*--start = '\n';
	for (int place = 0; value || place <= decimals; place++, value /= 10) {
		if (place && place == decimals)
			*--start = '.';
		*--start = (char)('0' + value % 10);
	}
	*--start = ' ';
	fwrite_unlocked(start, 1, (size_t)(end - start), page->stream);
}

/* `labels` may be NULL, and so may `more` of them. */
static void write_point(const struct exposition *page, const char *labels, const char *more,
			uint64_t value)
{
	fputs_unlocked(page->name, page->stream);
	if (labels) {
		fputc_unlocked('{', page->stream);
		fputs_unlocked(labels, page->stream);
		if (more) {
			fputc_unlocked(',', page->stream);
			fputs_unlocked(more, page->stream);
		}
		fputc_unlocked('}', page->stream);
	}
	write_value(page, value);
}

static void write_single(struct exposition *page, const char *name, const char *help,
			 uint64_t value)
{
	begin_family(page, name, help);
	write_point(page, NULL, NULL, value);
}

#define each_shown(entry, page)                                \
	vec_each(entry, &(page)->exporter->series_set.entries) \
		if (series_shows(&(page)->exporter->series_set, *(entry)))

/* A group is called after its members: "instructions+cache-misses". */
static void write_slot(const struct exposition *page, uint32_t group, uint32_t slot,
		       const char *event)
{
	const struct env *env = page->exporter->latest.env;
	autofree char *name = NULL;
	autofree char *labels = NULL;

	vec_each(member, &env->members)
		if (member->group == group)
			format_append(&name, "+", "%s", metric_member_name(env, member));
	add_label(&labels, "group", name);
	add_label(&labels, "event", event);
	each_shown(entry, page) {
		if ((*entry)->counts.events[group])
			write_point(page, (*entry)->labels, labels, (*entry)->counts.events[slot]);
	}
}

static void write_groups(struct exposition *page)
{
	const struct env *env = page->exporter->latest.env;
	const uint32_t groups = page->exporter->groups;

	begin_family(page, "cgperf_group_counted_seconds_total",
		     "The part of the CPU time that a group of events covers.");
	for (uint32_t group = 0; group < SLOT_LIMIT; group++)
		if (groups >> group & 1)
			write_slot(page, group, group, NULL);
	begin_family(page, "cgperf_group_events_total",
		     "Events in the cgroup itself, during their group's turns.");
	vec_each(member, &env->members)
		if (groups >> member->group & 1)
			write_slot(page, member->group, member->slot,
				   metric_member_name(env, member));
}

static void write_cgroups(struct exposition *page)
{
	const struct env *env = page->exporter->latest.env;
	const uint32_t offered = exporter_offers(page->exporter);

	for (int i = 0; i < NUMBER_COUNT && env_has_number(env, i); i++) {
		const struct number *number = &schema_numbers[i];

		if (i == NUMBER_COUNTED_NS ? !env->event_count : (number->missing & ~offered) != 0)
			continue;
		begin_family(page, number->exported, number->help);
		each_shown(entry, page)
			if (!((*entry)->counts.missing & number->missing))
				write_point(page, (*entry)->labels, NULL,
					    *counts_number(&(*entry)->counts, i));
		if (i != NUMBER_COUNTED_NS)
			continue;
		begin_family(page, "cgperf_events_total", "Events in the cgroup itself.");
		for (int event = 0; event < EVENT_LIMIT; event++) {
			autofree char *label = NULL;

			if (!(offered & (1U << event)))
				continue;
			add_label(&label, "event", page->exporter->latest.env->events[event].name);
			each_shown(entry, page)
				if (counts_have_event(&(*entry)->counts, 0, event))
					write_point(page, (*entry)->labels, label,
						    (*entry)->counts.events[event]);
		}
		if (page->exporter->groups && env->members.len)
			write_groups(page);
	}
}

static void write_health(struct exposition *page)
{
	const struct exporter *exporter = page->exporter;

	write_single(page, "cgperf_observed_seconds_total", "The time that the counters cover.",
		     exporter->series_set.now_ns);
	write_single(page, "cgperf_gaps_total", "Times that some time was not observed.",
		     exporter->gaps);
	write_single(page, "cgperf_sample_timestamp_seconds", "When the latest interval ended.",
		     exporter->latest.time_ns);
	write_single(page, "cgperf_cpus", "CPUs being counted.", exporter->latest.cpu_count);
	write_single(page, "cgperf_folded_cgroups",
		     "cgroups that count in an ancestor because of a limit on series.",
		     exporter->folded);
	begin_family(page, "cgperf_warning", "1 for each warning in force.");
	vec_each(warning, &exporter->latest.warnings) {
		autofree char *label = NULL;

		add_label(&label, "code", warning->code);
		write_point(page, label, NULL, 1);
	}
}

static void write_env(struct exposition *page, const struct env *env)
{
	autofree char *labels = NULL;

	add_label(&labels, "backend", env->backend);
	add_label(&labels, "hierarchy", env->hierarchy);
	add_label(&labels, "kernel", env->kernel);
	add_label(&labels, "cpu_model", env->cpu_model);
	add_label(&labels, "cache_level", env->cache_level);
	add_label(&labels, "shared", env->shared ? "true" : "false");
	begin_family(page, "cgperf_info", "The host, and how it is counted.");
	write_point(page, labels, NULL, 1);
	begin_family(page, "cgperf_event_info", "What is counted under each event's name.");
	for (int i = 0; i < env->event_count; i++) {
		autofree char *event = NULL;

		add_label(&event, "event", env->events[i].name);
		add_label(&event, "spec", env->events[i].spec);
		write_point(page, event, NULL, 1);
	}
}

/* Most cgroups of a large host only ever sleep, or are empty, and they are spared the zeros. */
static void write_budgets(struct exposition *page)
{
	const struct exporter *exporter = page->exporter;

	if (exporter->knows_waits) {
		begin_family(
			page, "cgperf_caused_wait_seconds_total",
			"Time that other cgroups waited for a CPU that the cgroup itself had.");
		each_shown(entry, page)
			if ((*entry)->counts.cpu_ns || (*entry)->caused_wait_ns)
				write_point(page, (*entry)->labels, NULL, (*entry)->caused_wait_ns);
	}
	if (!exporter->parts)
		return;
	begin_family(page, "cgperf_time_seconds_total",
		     "Where the time of the cgroup's own threads went.");
	for (int part = 0; part < PART_COUNT; part++) {
		autofree char *label = NULL;

		if (!(exporter->parts & PART_BIT(part)))
			continue;
		add_label(&label, "part", budget_part_names[part]);
		each_shown(entry, page)
			if ((*entry)->woke || (*entry)->part_ns[part])
				write_point(page, (*entry)->labels, label, (*entry)->part_ns[part]);
	}
	begin_family(page, "cgperf_oom_kills_total",
		     "Processes of the cgroup itself that were killed for want of memory.");
	each_shown(entry, page)
		write_point(page, (*entry)->labels, NULL, (*entry)->oom_kills);
}

void report_openmetrics(FILE *stream, const struct exporter *exporter, enum dialect dialect)
{
	struct exposition page = { .stream = stream, .exporter = exporter, .dialect = dialect };

	write_cgroups(&page);
	write_budgets(&page);
	if (exporter->knows_host) {
		const struct sample *host = &exporter->host;

		write_single(&page, "cgperf_idle_seconds_total", "Idle time of the counted CPUs.",
			     host->idle.cpu_ns);
		write_single(&page, "cgperf_unattributed_seconds_total",
			     "CPU time that could be charged to no cgroup.",
			     host->unattributed.cpu_ns);
		schema_each_field(field, &schema_sample)
			if (field->exported)
				write_single(&page, field->exported, field->help,
					     field_number(field, host));
	}
	write_health(&page);
	write_env(&page, exporter->latest.env);
	fputs("# EOF\n", stream);
}
