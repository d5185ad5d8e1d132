/* Whatever a viewer sends is refused, or is a request within the limits that survives a reprint. */
#include "sample/source/demand.h"
#include "share/protocol.h"

enum {
	GAUGED_LIMIT = 8
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool condition)
{
	if (!condition)
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct request request, again;
	struct error error;

	if (request_parse((const char *)data, size, GAUGED_LIMIT, &request, &error))
		return 0;
	require(request.demand.details <= DETAILS_ALL);
	require(request.demand.stats < STAT_BIT(STAT_COUNT));
	require(request.demand.stat_cgroups.len <= GAUGED_LIMIT);
	autofree char *line = request_print(&request, GAUGED_LIMIT);

	require(!request_parse(line, strlen(line), GAUGED_LIMIT, &again, &error));
	require(again.kind == request.kind);
	require(demand_same_details(&again.demand, &request.demand));
	require(demand_same_stats(&again.demand, &request.demand));
	demand_clear(&request.demand);
	demand_clear(&again.demand);
	return 0;
}
