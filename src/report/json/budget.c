#include "report/json/budget.h"

#include <math.h>
#include <sys/param.h>

#include "model/analysis/ranking.h"
#include "report/format/format.h"

/* null for 0. */
static void write_time(struct json_writer *json, const char *key, uint64_t time_ns)
{
	char time[TIME_SIZE];

	format_utc(time, time_ns);
	json_writer_text(json, key, time_ns ? time : NULL);
}

static void write_path(struct json_writer *json, const struct rollup *rollup, uint64_t cgroup)
{
	const struct node *node = tree_find(&rollup->model->tree, cgroup);
	autofree char *path = node ? node_path(node) : NULL;

	json_writer_text(json, "path", path);
}

void json_write_parts(struct json_writer *json, const struct budget *budget,
		      const struct sample *sample)
{
	json_writer_open(json, "budget", '{');
	for (int part = 0; part < PART_COUNT; part++) {
		autofree char *key = xasprintf("%s_ns", budget_part_names[part]);

		json_writer_count(json, key, budget->ns[part],
				  !(sample->unmeasured_parts & PART_BIT(part)));
	}
	json_writer_close(json, '}');
}

static void write_stall(struct json_writer *json, const struct rollup *rollup,
			const struct stall *stall)
{
	json_writer_open(json, NULL, '{');
	write_time(json, "time", stall->start_ns);
	write_path(json, rollup, stall->cgroup);
	json_writer_count(json, "pid", stall->pid, true);
	json_writer_count(json, "tid", stall->tid, true);
	json_writer_text(json, "comm", stall->comm);
	json_writer_text(json, "cause", budget_part_names[stall->cause]);
	json_writer_count(json, "duration_ns", stall->duration_ns, true);
	json_writer_open(json, "holders", '[');
	for (int i = 0; i < STALL_HOLDERS && stall->holders[i].ns; i++) {
		json_writer_open(json, NULL, '{');
		write_path(json, rollup, stall->holders[i].cgroup);
		json_writer_count(json, "ns", stall->holders[i].ns, true);
		json_writer_close(json, '}');
	}
	json_writer_close(json, ']');
	json_writer_close(json, '}');
}

static void write_stalls(struct json_writer *json, const struct window *judged)
{
	const struct window window = window_last(judged->rollup, judged->node, judged->self, 0);
	stall_list stalls = { 0 };

	if (window.spent.longest_stall_ns > 0)
		stalls = window_stalls(&window);
	json_writer_open(json, "stalls", '[');
	for (size_t i = 0; i < MIN(stalls.len, STALLS_KEPT); i++)
		write_stall(json, window.rollup, &stalls.at[i]);
	json_writer_close(json, ']');
	vec_free(&stalls);
}

static void write_culprit(struct json_writer *json, const struct cause *cause)
{
	const struct culprit *culprit = &cause->culprit;

	if (!culprit->node) {
		json_writer_text(json, "culprit", NULL);
		return;
	}
	autofree char *processes = culprit_processes(&cause->window, culprit);

	json_writer_open(json, "culprit", '{');
	view_write_cgroup(&json->fields, culprit->node);
	json_writer_text(json, "basis", basis_names[culprit->basis]);
	json_writer_real(json, "share_pct",
			 culprit->basis == BASIS_CORRELATED ? NAN : culprit->pct);
	write_time(json, "new_since", culprit->since_ns);
	json_writer_text(json, "processes", processes);
	json_writer_close(json, '}');
}

static void write_limit(struct json_writer *json, const struct cause *cause)
{
	const struct limit *limit = &cause->limit;

	if (!limit->kind) {
		json_writer_text(json, "limit", NULL);
		return;
	}
	json_writer_open(json, "limit", '{');
	view_write_cgroup(&json->fields, limit->node);
	json_writer_text(json, "file", limit_names[limit->kind]);
	json_writer_text(json, "key", limit->unit);
	json_writer_real(json, "value", limit->value);
	json_writer_real(json, "advised",
			 limit->kind == LIMIT_CPU ? limit_quota_use(cause).advised_cpus : NAN);
	json_writer_close(json, '}');
}

void json_write_budget(struct json_writer *json, const struct cause *cause)
{
	static const char *const keys[] = { "advice", "since",	"culprit",
					    "limit",  "budget", "stalls" };

	if (!cause) {
		for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
			json_writer_text(json, keys[i], NULL);
		return;
	}
	autofree char *advice = cause_advice(cause);

	json_writer_text(json, "advice", advice);
	write_time(json, "since", cause->since_ns);
	write_culprit(json, cause);
	write_limit(json, cause);
	const struct budget budget =
		rollup_budget(cause->window.rollup, cause->window.node, cause->window.self);

	json_write_parts(json, &budget, cause->window.rollup->sample);
	write_stalls(json, &cause->window);
}

void json_write_rankings(struct json_writer *json, const struct rollup *rollup,
			 const struct query *query)
{
	const size_t most = query->top ?: SIZE_MAX;
	cause_list victims = ranking_victims(rollup, query->root, true);
	cost_list costs = ranking_costs(rollup, query->root, &victims);

	json_writer_open(json, "victims", '[');
	for (size_t i = 0; i < MIN(victims.len, most); i++) {
		json_writer_open(json, NULL, '{');
		view_write_cgroup(&json->fields, victims.at[i].window.node);
		json_writer_text(json, "verdict", verdict_names[victims.at[i].verdict]);
		json_writer_close(json, '}');
	}
	json_writer_close(json, ']');
	json_writer_open(json, "culprits", '[');
	for (size_t i = 0; i < MIN(costs.len, most); i++) {
		const struct cost *cost = &costs.at[i];

		json_writer_open(json, NULL, '{');
		view_write_cgroup(&json->fields, cost->culprit.node);
		json_writer_count(json, "caused_wait_ns", (uint64_t)cost->wait_ns, true);
		json_writer_count(json, "apportioned_io_ns", (uint64_t)cost->io_ns, true);
		json_writer_count(json, "apportioned_memory_ns", (uint64_t)cost->memory_ns, true);
		json_writer_close(json, '}');
	}
	json_writer_close(json, ']');
	vec_free(&victims);
	vec_free(&costs);
}
