/* A cause in plain sentences: the evidence for it, and what to do about it. */
#include <math.h>
#include <stdio.h>

#include "base/text.h"
#include "base/timespec.h"
#include "model/analysis/cause.h"

/* Of one thread. Below this, a loss can be a large share and yet too small to matter. */
#define SELDOM_AWAKE_PCT 33

/* Short phrases are returned by value, so that they can be used within a call. */
struct phrase {
	char text[160];
};

static struct phrase name_clock(uint64_t time_ns)
{
	struct phrase phrase;

	format_clock(phrase.text, time_ns, false);
	return phrase;
}

static struct phrase name_duration(double ns)
{
	struct phrase phrase;

	format_duration(phrase.text, (uint64_t)ns);
	return phrase;
}

static struct phrase name_bytes(double bytes)
{
	static const char *const units[] = { "KiB", "MiB", "GiB", "TiB" };
	struct phrase phrase;
	size_t unit = 0;

	for (bytes /= 1024; bytes >= 999.5 && unit + 1 < ARRAY_SIZE(units); unit++)
		bytes /= 1024;
	snprintf(phrase.text, sizeof(phrase.text), "%.3g %s", bytes, units[unit]);
	return phrase;
}

static struct phrase name_cpus(double cpus)
{
	struct phrase phrase;

	snprintf(phrase.text, sizeof(phrase.text), "%.4g CPU%s", cpus, cpus > 1 ? "s" : "");
	return phrase;
}

static struct phrase name_cgroup(const struct node *node)
{
	struct phrase phrase;

	snprintf(phrase.text, sizeof(phrase.text), "%.120s",
		 node->parent ? node_title(node) : "the root cgroup's own tasks");
	return phrase;
}

/* "its own memory.high (9 MiB)", or "the cpu.max of pod (2 CPUs)". */
static void write_limit(FILE *out, const struct cause *cause)
{
	const struct limit *limit = &cause->limit;

	if (limit->node == cause->window.node)
		fprintf(out, "its own %s", limit_names[limit->kind]);
	else
		fprintf(out, "the %s of %.120s", limit_names[limit->kind], node_title(limit->node));
	if (!isfinite(limit->value))
		return;
	if (limit->kind == LIMIT_CPU || limit->kind == LIMIT_CPUSET)
		fprintf(out, " (%s)", name_cpus(limit->value).text);
	else if (limit->kind != LIMIT_IO)
		fprintf(out, " (%s)", name_bytes(limit->value).text);
	else if (strstr(limit->unit, "bps"))
		fprintf(out, " (%s, %s a second)", limit->unit, name_bytes(limit->value).text);
	else
		fprintf(out, " (%s, %.0f a second)", limit->unit, limit->value);
}

/* A figure is of the window, which can begin before the loss did. */
static void write_span(FILE *out, const struct cause *cause)
{
	const struct window *window = &cause->window;
	const struct sample *first = &window->rollup->model->intervals.at[window->first].sample;

	if (cause->since_ns && cause->since_ns <= sample_start_ns(first) + NS_PER_S / 10) {
		fprintf(out, " since %s", name_clock(cause->since_ns).text);
		return;
	}
	if (window->first != window->last)
		fprintf(out, " in the last %s",
			name_duration((double)window_round_ns(window->span_ns)).text);
	if (cause->since_ns)
		fprintf(out, ", starting at %s", name_clock(cause->since_ns).text);
}

static void write_loss(FILE *out, const struct cause *cause)
{
	static const char *const ways[PART_COUNT] = {
		[PART_INTERRUPT] = "to interrupts",
		[PART_STEAL] = "to the hypervisor",
		[PART_QUEUED_SELF] = "queued behind its own tasks",
		[PART_QUEUED_OTHERS] = "waiting for a CPU",
		[PART_THROTTLED] = "throttled",
		[PART_MEMORY] = "waiting for memory",
		[PART_IO] = "waiting for I/O",
		[PART_LOCK] = "waiting for kernel locks",
		[PART_BLOCKED] = "blocked in the kernel",
	};
	const struct window *window = &cause->window;
	const struct stall *stall = &cause->stall;

	if (!cause->stall_count) {
		fprintf(out, "it lost %.0f%% of its time %s",
			spent_pct(&window->spent, PART_BIT(cause->part), 0), ways[cause->part]);
		write_span(out, cause);
		return;
	}
	fprintf(out, "its thread %s (%u) stalled for %s at %s, %s", stall->comm, stall->tid,
		name_duration((double)stall->duration_ns).text, name_clock(stall->start_ns).text,
		ways[cause->part]);
	if (cause->stall_count > 1)
		fprintf(out, " (the longest of %zu)", cause->stall_count);
}

static void write_holder(FILE *out, const struct cause *cause)
{
	const struct culprit *culprit = &cause->culprit;

	if (!culprit->node) {
		fputs("; many cgroups held the CPU, and none stands out", out);
		return;
	}
	autofree char *processes = culprit_processes(&cause->window, culprit);

	fprintf(out, "; %s held the CPU for %.0f%% of that", name_cgroup(culprit->node).text,
		culprit->pct);
	if (processes)
		fprintf(out, ", running %s", processes);
	if (culprit->onset)
		fputs(", and is new", out);
	if (culprit->since_ns && culprit->since_ns != cause->since_ns)
		fprintf(out, " since %s", name_clock(culprit->since_ns).text);
	if (cause->usual.node)
		fprintf(out, "; %s had %.0f%%, but %s", name_cgroup(cause->usual.node).text,
			cause->usual.pct,
			culprit->onset > cause->usual.onset ? "was there before"
							    : "in far shorter turns");
}

static void write_quota(FILE *out, const struct cause *cause)
{
	if (!cause->limit.kind) {
		fputs("; the files that say whose CPU limit it is were not read", out);
		return;
	}
	const struct quota_use use = limit_quota_use(cause);
	const long threads = isnan(use.threads) ? 0 : lround(use.threads);

	fputs("; ", out);
	write_limit(out, cause);
	fprintf(out, " holds it back: %s averages %s",
		cause->limit.node == cause->window.node ? "it" : "that cgroup",
		name_cpus(round(100 * use.cpus) / 100).text);
	/* A thread that misses its turn waits through several periods, which hides how they went.
	 */
	if (!threads || !(use.spent_ns > 0)) {
		if (!isnan(use.periods_pct))
			fprintf(out, ", and spends its quota in %.0f%% of periods",
				fmin(use.periods_pct, 100));
		return;
	}
	fprintf(out, ", %s %ld thread%s the quota %s into a period of %s",
		use.cpus < 0.8 * cause->limit.value ? "but" : "and", threads,
		threads > 1 ? "s spend" : " spends", name_duration(use.spent_ns).text,
		name_duration(use.period_ns).text);
	if (use.periods_pct < 90)
		fprintf(out, ", in %.0f%% of periods", use.periods_pct);
}

static void write_memory(FILE *out, const struct cause *cause)
{
	if (cause->part == PART_IO)
		fputs(", to read back pages that were taken from it", out);
	if (cause->limit.kind) {
		fputs(cause->verdict == VERDICT_OOM_KILLED ? "; it is limited by " : "; it is at ",
		      out);
		write_limit(out, cause);
	} else {
		fputs("; it was not seen at a limit, so the host may be short of memory", out);
	}
	if (cause->culprit.node)
		fprintf(out, "; %s took %.0f%% of %s (apportioned)",
			name_cgroup(cause->culprit.node).text, cause->culprit.pct,
			cause->limit.kind ? "the memory under that limit"
					  : "the memory that was taken meanwhile");
}

static void write_disk(FILE *out, const struct cause *cause)
{
	const struct culprit *culprit = &cause->culprit;

	if (cause->limit.kind) {
		fprintf(out, "; on %s it is at ", cause->device);
		write_limit(out, cause);
	} else if (cause->device && !culprit->node) {
		fprintf(out, "; no other cgroup stands out on %s", cause->device);
	}
	if (!culprit->node)
		return;
	fprintf(out, "; %s made %.0f%% of the load on %s (apportioned)",
		name_cgroup(culprit->node).text, culprit->pct,
		cause->limit.kind ? "that limit" : cause->device);
}

static void write_health(FILE *out, const struct cause *cause)
{
	const struct window *window = &cause->window;
	const double lost_pct = spent_pct(&window->spent, LOST_PARTS, window->span_ns);

	if (isnan(lost_pct)) {
		fputs("nothing held it back: it slept for nearly all the time", out);
		write_span(out, cause);
		return;
	}
	const double one_pct = (double)window->span_ns / 100;
	const double running_pct = spent_ns(&window->spent, RUNNING_PARTS) / one_pct;

	fputs("nothing held it back much: ", out);
	/* One that is seldom awake can lose most of that time, and still very little. */
	if (spent_ns(&window->spent, AWAKE_PARTS) < SELDOM_AWAKE_PCT * one_pct)
		fprintf(out,
			"it mostly slept, ran for %.1f%% of the time and was held up for %.1f%%",
			running_pct, spent_ns(&window->spent, LOST_PARTS) / one_pct);
	else
		fprintf(out, "it ran for %.0f%% of a CPU and lost %.0f%% of its time", running_pct,
			lost_pct);
	if (window->spent.ns[PART_QUEUED_SELF] > spent_ns(&window->spent, AWAKE_PARTS) / 8)
		fputs(", much of that behind its own threads", out);
	write_span(out, cause);
	fputs(cause->cache_checked ? "; no cache suspect stands out"
				   : "; the cache was not checked",
	      out);
}

static void write_freeze(FILE *out, const struct cause *cause)
{
	fputs(cause->thawed ? "it was frozen" : "it is frozen", out);
	if (cause->subject != cause->window.node)
		fprintf(out, " with all of %s", name_cgroup(cause->subject).text);
	if (cause->thawed)
		fprintf(out, " for %.3g%% of the time", cause->amount);
	else
		fputs(", so its threads cannot run", out);
	if (cause->since_ns)
		fprintf(out, "%s %s", cause->thawed ? ", starting at" : "; it has been since",
			name_clock(cause->since_ns).text);
}

static void write_kills(FILE *out, const struct cause *cause)
{
	fprintf(out, "the kernel killed %.0f process%s", cause->amount,
		cause->amount > 1 ? "es" : "");
	if (cause->subject != cause->window.node)
		fprintf(out, " in %s", name_cgroup(cause->subject).text);
	fputs(" for lack of memory", out);
	if (cause->since_ns)
		fprintf(out, ", just before %s", name_clock(cause->since_ns).text);
	write_memory(out, cause);
}

/* A verdict that is not about one of the budget's parts. */
static void write_other(FILE *out, const struct cause *cause)
{
	if (cause->verdict == VERDICT_FROZEN) {
		write_freeze(out, cause);
	} else if (cause->verdict == VERDICT_OOM_KILLED) {
		write_kills(out, cause);
	} else if (cause->verdict == VERDICT_CACHE_NEIGHBOUR) {
		fprintf(out,
			"suspect %.120s is busy when its instructions take %.0f%% longer (correlation %.2f)",
			name_cgroup(cause->culprit.node).text, cause->amount,
			cause->culprit.pct / 100);
	} else if (cause->verdict == VERDICT_UNKNOWN && !(cause->amount > 0)) {
		fputs("no thread was seen in it", out);
	} else if (cause->verdict == VERDICT_UNKNOWN) {
		fprintf(out, "its instructions take %.0f%% longer, and %s", cause->amount,
			cause->cache_checked ? "no cache suspect stands out"
					     : "the cache was not checked");
	} else if (cause->verdict == VERDICT_STEAL) {
		fprintf(out, "the hypervisor took %.0f%% of this host's busy time", cause->amount);
		write_span(out, cause);
	} else {
		write_health(out, cause);
	}
}

/* Pressure files give the length of a wait for a CPU, and nothing more. */
static bool lacks_holders(const struct cause *cause)
{
	return cause->part == PART_QUEUED_OTHERS &&
	       (cause->window.rollup->sample->unmeasured_parts & PART_BIT(PART_QUEUED_SELF));
}

static void write_evidence(FILE *out, const struct cause *cause)
{
	if (cause->part == PART_COUNT) {
		write_other(out, cause);
		return;
	}
	write_loss(out, cause);
	if (cause->verdict == VERDICT_CPU_NEIGHBOUR) {
		write_holder(out, cause);
	} else if (cause->verdict == VERDICT_INTERRUPTS && cause->part == PART_QUEUED_OTHERS) {
		fputs("; ksoftirqd held the CPU, to work off softirqs", out);
	} else if (cause->verdict == VERDICT_THROTTLED) {
		write_quota(out, cause);
	} else if (cause->verdict == VERDICT_MEMORY) {
		write_memory(out, cause);
	} else if (cause->verdict == VERDICT_IO) {
		write_disk(out, cause);
	} else if (cause->limit.kind == LIMIT_CPUSET) {
		fputs("; they have to share ", out);
		write_limit(out, cause);
	} else if (lacks_holders(cause)) {
		fputs(", behind other cgroups or its own tasks; only BPF shows which", out);
	} else if (cause->verdict == VERDICT_UNKNOWN) {
		fputs(", with no one clear cause", out);
	}
}

static void write_command(FILE *out, const char *lead, const char *option, const struct node *node)
{
	autofree char *path = node_path(node);
	autofree char *word = text_shell_word(path);

	fprintf(out, "%s `cgperf profile %s%s`", lead, option, word);
}

static void advise_on_limit(FILE *out, const struct cause *cause)
{
	const struct limit *limit = &cause->limit;
	const double cpus = limit->kind == LIMIT_CPU ? limit_quota_use(cause).advised_cpus : NAN;

	/* Even a limit of all the CPUs bites now and then, and Docker takes no higher one. */
	if (cpus > cause->window.rollup->sample->cpu_count) {
		fprintf(out,
			"remove the %s of %.120s, as it may want every CPU (an estimate), or run fewer threads at once",
			limit_names[limit->kind], node_title(limit->node));
		return;
	}
	fprintf(out, "%s the %s of %.120s", limit->kind == LIMIT_CPUSET ? "widen" : "raise",
		limit_names[limit->kind], node_title(limit->node));
	if (!isnan(cpus))
		fprintf(out, " to %s (an estimate)", name_cpus(cpus).text);
	if (cause->culprit.node)
		fprintf(out, ", or give %s a limit of its own",
			name_cgroup(cause->culprit.node).text);
	else if (limit->kind == LIMIT_CPU || limit->kind == LIMIT_CPUSET)
		fputs(", or run fewer threads at once", out);
	else if (limit->kind != LIMIT_IO)
		fputs(", or make it use less memory", out);
}

/* Threads that queue for a lock of their own program sleep while one of them runs. */
static void write_profiling(FILE *out, const struct cause *cause)
{
	const struct window *window = &cause->window;
	const bool busy = 2 * spent_ns(&window->spent, RUNNING_PARTS) >= (double)window->span_ns;

	if (!busy && cause->verdict != VERDICT_UNKNOWN) {
		write_command(
			out,
			"if it is slow, it sleeps on something such as a reply or a lock of its own; see where with",
			"--off-cpu ", window->node);
		return;
	}
	write_command(out, "if it is slow, see where its CPU time goes with", "", window->node);
	if (cause->verdict == VERDICT_NONE)
		fputs(", and add --off-cpu to see where its threads block", out);
}

static void write_advice(FILE *out, const struct cause *cause)
{
	static const char *const general[VERDICT_COUNT] = {
		[VERDICT_SELF] = "run fewer threads at once, or give it more CPUs",
		[VERDICT_STEAL] =
			"move this machine to a less busy hypervisor, or give it CPUs of its own",
		[VERDICT_INTERRUPTS] =
			"see /proc/softirqs and /proc/interrupts for their source, and steer them to other CPUs",
		[VERDICT_THROTTLED] = "raise the cpu.max that is on it or above it",
		[VERDICT_CPU_NEIGHBOUR] = "raise its cpu.weight, or give it CPUs of its own",
		[VERDICT_MEMORY] = "see who uses the memory with `cgperf -s memory_bytes`",
		[VERDICT_OOM_KILLED] = "the kernel's log names the process: see `dmesg`",
		[VERDICT_FROZEN] =
			"if that is not meant, unpause its container, or write 0 to the cgroup.freeze that is set on it or above it",
	};
	const struct window *window = &cause->window;
	const struct node *culprit = cause->culprit.node;

	if (cause->limit.kind)
		advise_on_limit(out, cause);
	else if (cause->hog)
		fputs("it holds up others in turn, so limit it or move it to other CPUs", out);
	else if (culprit && !culprit->parent)
		fputs("list those tasks with `cgperf --self --by process /`", out);
	else if (culprit && cause->verdict == VERDICT_IO)
		fprintf(out, "set io.max on %s, or move it to another device",
			name_cgroup(culprit).text);
	else if (culprit && cause->verdict >= VERDICT_MEMORY)
		fprintf(out, "set memory.high on %s", name_cgroup(culprit).text);
	else if (culprit && cause->verdict == VERDICT_CACHE_NEIGHBOUR)
		fprintf(out, "to confirm it, move %s to CPUs with another cache",
			name_cgroup(culprit).text);
	else if (culprit)
		fprintf(out, "limit %s, or move it to other CPUs", name_cgroup(culprit).text);
	else if (lacks_holders(cause))
		fputs("to see who held the CPU, run cgperf as root with the bpf backend", out);
	else if (cause->thawed)
		fputs("if that was not meant, find what paused its container or wrote to cgroup.freeze",
		      out);
	else if (general[cause->verdict])
		fputs(general[cause->verdict], out);
	else if (cause->part != PART_COUNT)
		write_command(out, "see where it waits with", "--off-cpu ", window->node);
	else if (cause->verdict == VERDICT_UNKNOWN && !(cause->amount > 0))
		fputs("check that this is the cgroup in which the work runs", out);
	else
		write_profiling(out, cause);
}

static char *make_sentence(void (*write)(FILE *out, const struct cause *cause),
			   const struct cause *cause)
{
	char *text = NULL;
	size_t size = 0;
	FILE *out = alloc_check(open_memstream(&text, &size));

	write(out, cause);
	fclose(out);
	return text;
}

char *cause_evidence(const struct cause *cause)
{
	return make_sentence(write_evidence, cause);
}

char *cause_advice(const struct cause *cause)
{
	return make_sentence(write_advice, cause);
}
