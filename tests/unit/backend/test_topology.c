/* The topology of synthetic hosts. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>

#include "../support/fake_host.h"
#include "backend/cpu_times.h"
#include "backend/pmu/topology.h"

struct host {
	char *root;
	struct topology *topology;
	struct env *env;
	cpu_list cpus;
};

static int set_up(void **state)
{
	*state = xcalloc(1, sizeof(struct host));
	return 0;
}

static int tear_down(void **state)
{
	struct host *host = *state;

	topology_free(host->topology);
	env_unref(host->env);
	vec_free(&host->cpus);
	fake_host_free(host->root);
	free(host);
	return 0;
}

static struct host *describe(void **state, enum fake_cpu cpu)
{
	struct host *host = *state;

	host->root = fake_host_new(cpu);
	host->topology = topology_new(host->root);
	host->env = env_new();
	topology_possible(host->topology, &host->cpus);
	topology_describe(host->topology, &host->cpus, host->env);
	return host;
}

static void present_cpus_are_described_with_their_nodes(void **state)
{
	const struct host *host = describe(state, FAKE_INTEL);

	assert_string_equal(host->env->cpu_model, "Synthetic Xeon");
	assert_int_equal(host->cpus.len, 8);
	assert_int_equal(host->env->cpus.len, 4);
	vec_each(cpu, &host->env->cpus) {
		assert_int_equal(cpu->node, cpu->id % 2);
		assert_string_equal(cpu->core_type, "");
	}
}

static void hybrid_cores_have_their_types_and_pmus(void **state)
{
	const struct host *host = describe(state, FAKE_HYBRID);

	assert_string_equal(host->env->cpus.at[1].core_type, "P-core");
	assert_string_equal(host->env->cpus.at[2].core_type, "E-core");
	assert_int_equal(host->env->cpus.at[0].node, -1);
	assert_int_equal(topology_core_pmu(host->topology, 3)->type, 10);
}

static void arm_cores_are_named_from_their_part_numbers(void **state)
{
	const struct host *host = describe(state, FAKE_BIG_LITTLE);

	assert_string_equal(host->env->cpu_model, "Cortex-A55 + Cortex-A76");
	assert_string_equal(host->env->cpus.at[1].core_type, "Cortex-A55");
	assert_string_equal(host->env->cpus.at[2].core_type, "Cortex-A76");
}

static void the_online_mask_is_read_afresh(void **state)
{
	struct host *host = describe(state, FAKE_INTEL);

	fake_host_put(host->root, "sys/devices/system/cpu/online", "0,3");
	topology_online(host->topology, &host->cpus);
	assert_int_equal(host->cpus.len, 2);
	assert_int_equal(host->cpus.at[1], 3);
}

static void steal_is_of_the_chosen_cpus_and_hotplug_makes_no_spike(void **state)
{
	const struct host *host = describe(state, FAKE_INTEL);
	uint32_t chosen[] = { 0, 2 };
	cpu_time_list last = { 0 };
	const struct {
		const char *stat;
		uint64_t ticks;
	} steps[] = {
		{ "cpu0 9 9 9 9 9 9 9 1\ncpu1 9 9 9 9 9 9 9 1\ncpu2 9 9 9 9 9 9 9 500\n", 0 },
		{ "cpu0 9 9 9 9 9 9 9 2\ncpu1 9 9 9 9 9 9 9 11\ncpu2 9 9 9 9 9 9 9 600\n", 101 },
		/* CPU 2 goes offline, then comes back with all its past. */
		{ "cpu0 9 9 9 9 9 9 9 5\ncpu1 9 9 9 9 9 9 9 11\n", 3 },
		{ "cpu0 9 9 9 9 9 9 9 9\ncpu1 9 9 9 9 9 9 9 11\ncpu2 9 9 9 9 9 9 9 600\n", 4 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
		autofree char *stat =
			xasprintf("cpu  9 9 9 9 9 9 9 9 0 0\n%sintr 5", steps[i].stat);

		fake_host_put(host->root, "proc/stat", "%s", stat);
		assert_int_equal(cpu_times_steal_since(host->topology->root,
						       &(cpu_list){ chosen, 2, 2 }, &last),
				 steps[i].ticks * 10000000);
	}
	vec_free(&last);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(present_cpus_are_described_with_their_nodes, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(hybrid_cores_have_their_types_and_pmus, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(arm_cores_are_named_from_their_part_numbers, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(the_online_mask_is_read_afresh, set_up, tear_down),
		cmocka_unit_test_setup_teardown(
			steal_is_of_the_chosen_cpus_and_hotplug_makes_no_spike, set_up, tear_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
