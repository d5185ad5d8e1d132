#include "synthetic.h"

#include <inttypes.h>
#include <sys/param.h>

#include "base/clock.h"

enum {
	FAN_OUT = 12,
	CHURN_PERIOD = 10, /* samples between two replacements of a cgroup */
};

struct tenant {
	uint64_t id;
	double weight, ipc, miss_ratio;
};

struct synthetic {
	struct synthetic_plan plan;
	struct env *env;
	struct tenant *tenants; /* parents first; the last `running` ones run */
	uint64_t random, samples, time_ns, last_id;
};

/* SplitMix64. */
uint64_t synthetic_random(uint64_t *state)
{
	uint64_t bits = *state += UINT64_C(0x9e3779b97f4a7c15);

	bits = (bits ^ (bits >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
	bits = (bits ^ (bits >> 27)) * UINT64_C(0x94d049bb133111eb);
	return bits ^ (bits >> 31);
}

static double between(struct synthetic *synthetic, double low, double high)
{
	return low + (high - low) * (double)(synthetic_random(&synthetic->random) >> 11) * 0x1p-53;
}

static struct env *make_env(const struct synthetic_plan *plan)
{
	struct env *env = env_new();

	env->host = xstrdup("synthetic");
	env->boot_id = xasprintf("synthetic-%" PRIu64, plan->seed);
	env->kernel = xstrdup("6.12.0");
	env->cpu_model = xstrdup("Synthetic CPU");
	env->backend = xstrdup("bpf");
	env->hierarchy = xstrdup("unified");
	env->mount = xstrdup("/sys/fs/cgroup");
	env->cache_level = xstrdup("L3");
	for (uint32_t cpu = 0; cpu < plan->cpus; cpu++)
		vec_push(&env->cpus, ((struct env_cpu){ cpu, (int32_t)cpu / 64, "", 0 }));
	for (int i = 0; i < plan->events; i++) {
		autofree char *raw = xasprintf("r%x", i);
		const char *name = i < USUAL_EVENTS ? default_events[i] : raw;

		env_add_event(env, name, name, raw);
	}
	return env;
}

struct synthetic *synthetic_new(const struct synthetic_plan *plan)
{
	struct synthetic *synthetic = xcalloc(1, sizeof(*synthetic));

	synthetic->plan = *plan;
	synthetic->env = make_env(plan);
	synthetic->tenants = xcalloc(plan->existing, sizeof(struct tenant));
	synthetic->random = plan->seed;
	synthetic->time_ns = SYNTHETIC_START_NS;
	synthetic->last_id = 1000000;
	return synthetic;
}

void synthetic_free(struct synthetic *synthetic)
{
	env_unref(synthetic->env);
	free(synthetic->tenants);
	free(synthetic);
}

static bool is_leaf(const struct synthetic *synthetic, uint32_t index)
{
	return index && (uint64_t)index * FAN_OUT + 1 >= synthetic->plan.existing;
}

/* A container's id is 64 random digits, which no compressor can shorten. */
static void put_container(struct synthetic *synthetic, struct change change, uint32_t index,
			  struct sample *sample)
{
	uint64_t bits[5];

	for (size_t i = 0; i < ARRAY_SIZE(bits); i++)
		bits[i] = synthetic_random(&synthetic->random);
	autofree char *name = xasprintf("cri-containerd-%016" PRIx64 "%016" PRIx64 "%016" PRIx64
					"%016" PRIx64 ".scope",
					bits[0], bits[1], bits[2], bits[3]);
	autofree char *space = xasprintf("team%u", index / 64);
	autofree char *workload = xasprintf("service%u", index / 4);
	autofree char *pod = xasprintf("%s-%05" PRIx64, workload, bits[4] >> 44);
	autofree char *title = xasprintf("%s/%s/main", space, pod);
	struct naming naming = { title, { "containerd", space, pod, "main", workload } };

	change.name = name;
	change.naming = &naming;
	sample_change(sample, &change);
}

static void put_tenant(struct synthetic *synthetic, uint32_t index, struct sample *sample)
{
	struct tenant *tenant = &synthetic->tenants[index];
	const double size = between(synthetic, 0.1, 1);
	autofree char *name = index ? xasprintf("group%u.slice", index) : xstrdup("");

	synthetic->last_id += 40 + synthetic_random(&synthetic->random) % 400;
	tenant->id = index ? synthetic->last_id : 1;
	tenant->weight = size * size * size;
	tenant->ipc = between(synthetic, 0.4, 2.6);
	tenant->miss_ratio = between(synthetic, 0.02, 0.4);
	const struct change change = { CHANGE_PUT, tenant->id,
				       index ? synthetic->tenants[(index - 1) / FAN_OUT].id : 0,
				       name, NULL };

	if (is_leaf(synthetic, index))
		put_container(synthetic, change, index, sample);
	else
		sample_change(sample, &change);
}

static void replace_tenant(struct synthetic *synthetic, struct sample *sample)
{
	const uint32_t index = synthetic_random(&synthetic->random) % synthetic->plan.existing;

	if (!is_leaf(synthetic, index))
		return;
	sample_change(sample,
		      &(struct change){ CHANGE_REMOVE, .id = synthetic->tenants[index].id });
	put_tenant(synthetic, index, sample);
}

static struct counts run(struct synthetic *synthetic, const struct tenant *tenant, double cpu_ns)
{
	const double rates[USUAL_EVENTS] = { 3, 3 * tenant->ipc, 0.06, 0.06 * tenant->miss_ratio };
	struct counts counts = { .cpu_ns = (uint64_t)cpu_ns, .counted_ns = (uint64_t)cpu_ns };

	counts.switches = 1 + (uint64_t)(cpu_ns * between(synthetic, 1e-6, 9e-6));
	for (int i = 0; i < synthetic->plan.events; i++)
		counts.events[i] =
			(uint64_t)(cpu_ns * rates[i % USUAL_EVENTS] * between(synthetic, 0.9, 1.1));
	return counts;
}

static void run_tenants(struct synthetic *synthetic, struct sample *sample)
{
	const struct tenant *end = synthetic->tenants + synthetic->plan.existing;
	uint64_t left_ns = sample->interval_ns * sample->cpu_count;
	double weights = 0;

	for (const struct tenant *tenant = end - synthetic->plan.running; tenant < end; tenant++)
		weights += tenant->weight;
	const double scale = 0.75 * (double)left_ns / MAX(weights, 1e-9);

	for (const struct tenant *tenant = end - synthetic->plan.running; tenant < end; tenant++) {
		struct account *account = vec_add(&sample->cgroups);
		const double cpu_ns = scale * tenant->weight * between(synthetic, 0.7, 1.3);

		account->cgroup = tenant->id;
		account->counts = run(synthetic, tenant, cpu_ns);
		left_ns -= account->counts.cpu_ns;
	}
	sample->idle = run(synthetic, synthetic->tenants, (double)left_ns / 1000);
	sample->idle.cpu_ns = sample->idle.counted_ns = left_ns;
}

void synthetic_next(struct synthetic *synthetic, struct sample *sample)
{
	sample_clear(sample);
	sample->env = env_ref(synthetic->env);
	sample->cpu_count = synthetic->plan.cpus;
	sample->time_ns = synthetic->time_ns;
	if (!synthetic->samples++) {
		for (uint32_t index = 0; index < synthetic->plan.existing; index++)
			put_tenant(synthetic, index, sample);
		return;
	}
	sample->time_ns = SYNTHETIC_START_NS + (synthetic->samples - 1) * NS_PER_S +
			  (uint64_t)between(synthetic, 0, 400e3);
	sample->interval_ns = sample->time_ns - synthetic->time_ns;
	synthetic->time_ns = sample->time_ns;
	sample->cost_ns = (uint64_t)between(synthetic, 1e6, 3e6);
	if (synthetic->samples % CHURN_PERIOD == 0)
		replace_tenant(synthetic, sample);
	run_tenants(synthetic, sample);
	sample_normalize(sample);
}
