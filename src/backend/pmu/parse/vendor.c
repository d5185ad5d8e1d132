/*
 * The names in the vendors' manuals, through libpfm4. Starting it takes milliseconds, so that is
 * left until a name is found nowhere else.
 */
#include <perfmon/pfmlib.h>

#include "backend/pmu/parse/event_parse.h"
#include "base/text.h"

/* libpfm4's perf header brings its own perf_event_attr unless the kernel's is declared as its. */
#define __PERFMON_PERF_EVENT_H__
#include <perfmon/pfmlib_perf_event.h>

/* The next of libpfm4's models of a core PMU that this host has. Start with `model` zeroed. */
static bool next_model(pfm_pmu_info_t *model)
{
	for (pfm_pmu_t id = model->pmu + 1; id < PFM_PMU_MAX; id++) {
		*model = (pfm_pmu_info_t){ .size = sizeof(*model) };
		if (pfm_get_pmu_info(id, model) == PFM_SUCCESS && model->is_present &&
		    model->type == PFM_PMU_TYPE_CORE)
			return true;
	}
	return false;
}

/* Where libpfm4 does not address one PMU of several, it has gone by the first CPU's model. */
static int kind_for(const struct core_kinds *kinds, uint32_t type)
{
	for (int kind = 0; kinds->count > 1 && kind < kinds->count; kind++)
		if (kinds->pmus[kind]->type == type)
			return kind;
	return core_kinds_of(kinds, 0);
}

static int encode_for(struct parsed_event *event, const char *text, const pfm_pmu_info_t *model,
		      const struct core_kinds *kinds)
{
	autofree char *prefix = xasprintf("%s::", model->name);
	const bool prefixed = !strncasecmp(text, prefix, strlen(prefix));
	autofree char *full = xasprintf("%s%s", prefixed ? "" : prefix, text);
	struct perf_event_attr attr = { .size = sizeof(attr) };
	pfm_perf_encode_arg_t argument = { .attr = &attr, .size = sizeof(argument) };

	if (!prefixed && strstr(text, "::"))
		return PFM_ERR_NOTFOUND;
	const int result =
		pfm_get_os_event_encoding(full, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT, &argument);

	if (result != PFM_SUCCESS)
		return result;
	const int kind = kind_for(kinds, attr.type);

	if (kind < 0 || event->on[kind].present)
		return result;
	event->hardware = true;
	event->exclude_user |= attr.exclude_user;
	event->exclude_kernel |= attr.exclude_kernel;
	event->on[kind] = (struct encoding){
		.present = true,
		.type = kinds->count > 1 ? kinds->pmus[kind]->type : attr.type,
		.config = { attr.config, attr.config1, attr.config2 },
	};
	return result;
}

int event_parse_vendor(struct parsed_event *event, const char *text, const struct core_kinds *kinds,
		       struct error *error)
{
	int failure = PFM_SUCCESS;

	if (pfm_initialize() != PFM_SUCCESS)
		return 0;
	for (pfm_pmu_info_t model = { 0 }; next_model(&model);) {
		const int result = encode_for(event, text, &model, kinds);

		if (result != PFM_SUCCESS && result != PFM_ERR_NOTFOUND)
			failure = result;
	}
	if (event->hardware)
		event->spec = text_lower(text);
	else if (failure)
		return error_usage(error,
				   "-e: cannot encode '%.80s': %s; write it like EVENT.UMASK, as "
				   "the vendor's manual has them",
				   text, pfm_strerror(failure));
	return event->hardware;
}

void event_hint_vendor(struct hint *hint)
{
	for (pfm_pmu_info_t model = { 0 }; next_model(&model);)
		for (int i = model.first_event; i != -1; i = pfm_get_event_next(i)) {
			pfm_event_info_t info = { .size = sizeof(info) };

			if (pfm_get_event_info(i, PFM_OS_NONE, &info) == PFM_SUCCESS)
				hint_offer(hint, info.name);
		}
}
