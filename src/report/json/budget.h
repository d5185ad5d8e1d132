/* The members of a JSON report that come from the time budget. */
#pragma once

#include "model/analysis/cause.h"
#include "report/json/writer.h"

/* The member `budget`. `sample` tells which parts are null. */
void json_write_parts(struct json_writer *json, const struct budget *budget,
		      const struct sample *sample);
/* A cgroup's budget, advice, culprit, limit and stalls. With a NULL cause, each is null. */
void json_write_budget(struct json_writer *json, const struct cause *cause);
/* The report's lists of victims and culprits. */
void json_write_rankings(struct json_writer *json, const struct rollup *rollup,
			 const struct query *query);
