#include "report/format/format.h"

#include <math.h>
#include <stdarg.h>

#include "base/clock.h"
#include "base/text.h"
#include "model/analysis/diagnosis.h"

void format_line(FILE *stream, const char *label, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	autofree char *line = xvasprintf(format, arguments);
	autofree char *printable = text_printable(line);

	va_end(arguments);
	fprintf(stream, "%-9s%s\n", label, printable);
}

void format_append(char **list, const char *separator, const char *format, ...)
{
	autofree char *before = *list;
	va_list arguments;

	va_start(arguments, format);
	autofree char *item = xvasprintf(format, arguments);

	va_end(arguments);
	*list = xasprintf("%s%s%s", before ?: "", before ? separator : "", item);
}

void format_utc(char text[TIME_SIZE], uint64_t time_ns)
{
	const time_t seconds = (time_t)(time_ns / NS_PER_S);
	struct tm parts;
	const size_t length = strftime(text, TIME_SIZE, "%FT%T", gmtime_r(&seconds, &parts));

	snprintf(text + length, TIME_SIZE - length, ".%03uZ",
		 (unsigned)(time_ns % NS_PER_S / NS_PER_MS));
}

char *format_events(const struct env *env, bool only_substitutes)
{
	autofree char *list = NULL;

	for (int i = 0; i < env->event_count; i++) {
		const struct env_event *event = &env->events[i];
		const bool renamed = strcmp(event->name, event->spec) != 0;
		bool modified = false; /* a default event, with a modifier */

		for (const char *const *name = default_events; *name; name++)
			modified |=
				strchr(event->name, ':') && text_starts_with(event->name, *name);
		if (!only_substitutes || (renamed && !event->implied) || modified)
			format_append(&list, ",", "%s%s%s", event->name, renamed ? "=" : "",
				      renamed ? event->spec : "");
	}
	return text_printable(list ?: "");
}

char *format_bound(const struct metric_input *input)
{
	const double backend = metric_value(input, metric_find("backend_bound_pct"));
	const double memory = metric_value(input, metric_find("memory_bound_pct"));
	const bool split = metric_counted(input->metrics, metric_find("memory_bound_pct"));
	const struct {
		double share;
		const char *text;
	} bounds[] = {
		{ split ? memory : NAN, "stalled for data from the caches or memory" },
		{ split ? backend - memory : NAN, "stalled for execution units" },
		{ split ? NAN : backend, "stalled for data or for execution units" },
		{ metric_value(input, metric_find("frontend_bound_pct")),
		  "empty while instructions are fetched and decoded" },
		{ metric_value(input, metric_find("bad_speculation_pct")),
		  "wasted on work that is thrown away, as after a wrong branch" },
	};
	size_t largest = 0;

	for (size_t i = 0; i < ARRAY_SIZE(bounds); i++)
		if (bounds[i].share > bounds[largest].share || isnan(bounds[largest].share))
			largest = i;
	/* Without the back end's share, the largest of the others may be a small part. */
	if (!(metric_value(input, METRIC_IPC) < LOW_IPC) || isnan(backend) ||
	    (split && isnan(memory)))
		return NULL;
	return xasprintf("%.0f%% of its pipeline is %s.", bounds[largest].share,
			 bounds[largest].text);
}

struct judgement judgement_make(const struct rollup *rollup, const struct node *node, bool self)
{
	const struct anomaly anomaly = anomaly_find(rollup, node, self);
	struct judgement judgement = { 0 };
	struct diagnosis diagnosis;
	char since[TIME_SIZE];

	if (anomaly.kind != ANOMALY_NONE) {
		format_clock(since, anomaly.since_ns, false);
		judgement.change =
			xasprintf("%s %.0f%% since %s",
				  anomaly.kind == ANOMALY_IPC_DROP ? "IPC down" : "MPKI up",
				  fabs(anomaly.change_pct), since);
	}
	if (rollup_details(rollup, node, DETAIL_BUDGET)) {
		const struct cause cause = cause_find(rollup, node, self, true);
		autofree char *evidence = cause_evidence(&cause);

		judgement.verdict = cause.verdict;
		judgement.evidence = text_printable(evidence);
		return judgement;
	}
	diagnosis_make(rollup, node, self, &diagnosis);
	judgement.verdict = diagnosis.verdict;
	/* Without waits, to say "unknown" of every row would only be noise. */
	if (diagnosis.verdict != VERDICT_UNKNOWN || rollup_details(rollup, node, DETAIL_WAITS))
		judgement.evidence = text_printable(diagnosis.evidence);
	diagnosis_clear(&diagnosis);
	return judgement;
}

void judgement_clear(struct judgement *judgement)
{
	free(judgement->change);
	free(judgement->evidence);
}

char *format_finding(const struct rollup *rollup, const struct node *node, bool self)
{
	struct judgement judgement = judgement_make(rollup, node, self);
	char *finding = xstrdup(judgement.change ?: "");

	if (judgement.evidence)
		format_append(&finding, judgement.change ? "; " : "", "%s: %s",
			      verdict_names[judgement.verdict], judgement.evidence);
	judgement_clear(&judgement);
	return finding;
}

bool format_host_known(const struct sample *sample)
{
	return !sample_warning(sample, "own_cgroup_only");
}

double format_host_pct(const struct sample *sample, uint64_t cpu_ns)
{
	const double capacity = (double)sample_capacity_ns(sample);

	return capacity > 0 && format_host_known(sample) ? 100 * (double)cpu_ns / capacity : NAN;
}
