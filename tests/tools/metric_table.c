/*
 * metric_table ROOT [EVENT=COUNT]...
 *
 * Prints, as JSON, what the tables of families and metrics hold for the CPU that ROOT/proc/cpuinfo
 * describes. Each formula of that family is evaluated on the counts, as of one second; it is null
 * if it needs another.
 */
#include <jansson.h>
#include <math.h>
#include <stdio.h>

#include "backend/pmu/family.h"
#include "sample/metric/formula.h"
#include "sample/metric/table.h"

static double count_of(const char *event, char **counts)
{
	const size_t length = strlen(event);

	for (; *counts; counts++)
		if (!strncmp(*counts, event, length) && (*counts)[length] == '=')
			return strtod(*counts + length + 1, NULL);
	return NAN;
}

static json_t *evaluate(const char *text, char **counts)
{
	double operands[OPERAND_COUNT] = { [OPERAND_SECONDS] = 1 };
	struct formula formula;

	formula_parse(&formula, text);
	for (int i = 0; i < formula.event_count; i++)
		operands[i] = count_of(formula.events[i], counts);
	const double value = formula_evaluate(&formula, operands);

	return isnan(value) ? json_null() : json_real(value);
}

int main(int argc, char **argv)
{
	if (argc < 2) {
		fputs("usage: metric_table ROOT [EVENT=COUNT]...\n", stderr);
		return 2;
	}
	struct topology *topology = topology_new(argv[1]);
	const struct cpu_family *family = cpu_family_find(topology);
	const char *name = cpu_family_name(family, topology);
	json_t *metrics = json_object();

	for (size_t id = 0; id < metric_table_size; id++) {
		const struct metric_formula *formula = metric_formula_for(&metric_table[id], name);

		if (formula && formula->families)
			json_object_set_new(metrics, metric_table[id].key,
					    evaluate(formula->text, argv + 2));
	}
	json_t *all = json_pack("{ss ss? ss? so}", "family", name, "shared_misses",
				family ? family->shared_misses : NULL, "shared_references",
				family ? family->shared_references : NULL, "metrics", metrics);
	const int failure = json_dumpf(all, stdout, 0);

	json_decref(all);
	topology_free(topology);
	return failure ? 1 : 0;
}
