#include "backend/pmu/topology.h"

#include <dirent.h>
#include <stdio.h>
#include <unistd.h>

#include "backend/cpu_times.h"
#include "base/file.h"

#define CPU_DIRECTORY "/sys/devices/system/cpu"

static bool read_cpus(const char *directory, const char *name, cpu_list *cpus)
{
	autofree char *path = xasprintf("%s%s", directory, name);
	char text[CPU_LIMIT * 5];
	struct error ignored;

	cpus->len = 0;
	if (file_read(AT_FDCWD, path, text, sizeof(text)))
		return false;
	parse_cpus(name, text, cpus, &ignored);
	return true;
}

static char *read_text(const struct topology *topology, const char *name)
{
	autofree char *path = xasprintf("%s%s", topology->root, name);
	char text[256];

	return xstrdup(file_read(AT_FDCWD, path, text, sizeof(text)) ? "unknown" : text);
}

static void add_pmu(struct topology *topology, const char *directory, const char *name)
{
	autofree char *type_file = xasprintf("%s/type", directory);
	autofree char *mask_file = xasprintf("%s/cpumask", directory);
	uint64_t type;

	if (file_read_number(AT_FDCWD, type_file, &type))
		return;
	struct pmu *pmu = vec_add(&topology->pmus);

	pmu->name = xstrdup(name);
	pmu->directory = xstrdup(directory);
	pmu->type = (uint32_t)type;
	pmu->core = read_cpus(directory, "/cpus", &pmu->cpus) || !strcmp(name, "cpu");
	pmu->uncore = !pmu->core && !access(mask_file, F_OK);
}

static void add_node(struct topology *topology, const char *directory, const char *name)
{
	if (strncmp(name, "node", 4) != 0)
		return;
	struct numa_node *node = vec_add(&topology->nodes);

	node->id = (int32_t)strtol(name + 4, NULL, 10);
	read_cpus(directory, "/cpulist", &node->cpus);
}

static void add_each(struct topology *topology, const char *parent,
		     void (*add)(struct topology *topology, const char *directory,
				 const char *name))
{
	autofree char *path = xasprintf("%s%s", topology->root, parent);
	struct dirent **entries = NULL;
	const int count = scandir(path, &entries, NULL, alphasort);

	for (int i = 0; i < count; i++) {
		autofree char *directory = xasprintf("%s/%s", path, entries[i]->d_name);

		add(topology, directory, entries[i]->d_name);
		free(entries[i]);
	}
	free(entries);
}

static const char *core_type(const struct topology *topology, uint32_t cpu)
{
	static const char *const intel[][2] = { { "cpu_core", "P-core" },
						{ "cpu_atom", "E-core" },
						{ "cpu_lowpower", "LP-E-core" } };
	const struct pmu *pmu = topology_core_pmu(topology, cpu);

	for (size_t i = 0; pmu && i < ARRAY_SIZE(intel); i++)
		if (!strcmp(pmu->name, intel[i][0]))
			return intel[i][1];
	vec_each(core, &topology->info.cores)
		if (core->cpu == cpu)
			return core->name;
	return "";
}

static const struct cache_domain *find_domain(const struct topology *topology, uint32_t cpu)
{
	vec_each(domain, &topology->domains)
		if (cpu_list_has(&domain->cpus, cpu) &&
		    !strcmp(domain->core_type, core_type(topology, cpu)))
			return domain;
	return NULL;
}

struct topology *topology_new(const char *root)
{
	struct topology *topology = xcalloc(1, sizeof(*topology));
	autofree char *cpuinfo = xasprintf("%s/proc/cpuinfo", root);
	cpu_list online = { 0 };

	topology->root = xstrdup(root);
	cpuinfo_read(&topology->info, cpuinfo);
	add_each(topology, "/sys/bus/event_source/devices", add_pmu);
	add_each(topology, "/sys/devices/system/node", add_node);
	topology_online(topology, &online);
	vec_each(cpu, &online) {
		if (find_domain(topology, *cpu))
			continue;
		autofree char *directory =
			xasprintf("%s" CPU_DIRECTORY "/cpu%u", topology->root, *cpu);
		struct cache_domain *domain = vec_add(&topology->domains);

		domain->core_type = core_type(topology, *cpu);
		/* Where sysfs knows no cache beyond a core's own, its socket stands for it. */
		if (!read_cpus(directory, "/cache/index3/shared_cpu_list", &domain->cpus) &&
		    !read_cpus(directory, "/topology/package_cpus_list", &domain->cpus))
			topology_possible(topology, &domain->cpus);
	}
	vec_free(&online);
	return topology;
}

void topology_free(struct topology *topology)
{
	if (!topology)
		return;
	vec_each(pmu, &topology->pmus) {
		free(pmu->name);
		free(pmu->directory);
		vec_free(&pmu->cpus);
	}
	vec_each(node, &topology->nodes)
		vec_free(&node->cpus);
	vec_each(domain, &topology->domains)
		vec_free(&domain->cpus);
	vec_free(&topology->domains);
	vec_free(&topology->pmus);
	vec_free(&topology->nodes);
	cpuinfo_clear(&topology->info);
	free(topology->root);
	free(topology);
}

static int compare_cpus(const void *a, const void *b)
{
	return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

bool cpu_list_has(const cpu_list *cpus, uint32_t cpu)
{
	return cpus->len && bsearch(&cpu, cpus->at, cpus->len, sizeof(cpu), compare_cpus);
}

/* A container may have cgroups mounted but not the rest of sysfs: then /proc/stat names the CPUs.
 */
static void read_mask(const struct topology *topology, const char *name, cpu_list *cpus)
{
	cpu_time_list times = { 0 };

	if (read_cpus(topology->root, name, cpus))
		return;
	cpu_times_read(topology->root, &times);
	vec_each(time, &times)
		vec_push(cpus, time->cpu);
	vec_free(&times);
}

void topology_possible(const struct topology *topology, cpu_list *cpus)
{
	read_mask(topology, CPU_DIRECTORY "/possible", cpus);
}

void topology_present(const struct topology *topology, cpu_list *cpus)
{
	read_mask(topology, CPU_DIRECTORY "/present", cpus);
}

void topology_online(const struct topology *topology, cpu_list *cpus)
{
	read_mask(topology, CPU_DIRECTORY "/online", cpus);
}

void topology_online_among(const struct topology *topology, const cpu_list *among, cpu_list *cpus)
{
	size_t kept = 0;

	topology_online(topology, cpus);
	vec_each(cpu, cpus)
		if (cpu_list_has(among, *cpu))
			cpus->at[kept++] = *cpu;
	cpus->len = kept;
}

const struct pmu *topology_core_pmu(const struct topology *topology, uint32_t cpu)
{
	vec_each(pmu, &topology->pmus)
		if (pmu->core && (cpu_list_has(&pmu->cpus, cpu) || !strcmp(pmu->name, "cpu")))
			return pmu;
	return NULL;
}

void topology_describe(const struct topology *topology, const cpu_list *cpus, struct env *env)
{
	cpu_list present = { 0 };

	env->host = read_text(topology, "/proc/sys/kernel/hostname");
	env->boot_id = read_text(topology, "/proc/sys/kernel/random/boot_id");
	env->kernel = read_text(topology, "/proc/sys/kernel/osrelease");
	env->cpu_model = xstrdup(topology->info.model);
	topology_present(topology, &present);
	vec_each(id, cpus) {
		if (!cpu_list_has(&present, *id))
			continue;
		struct env_cpu *cpu = vec_add(&env->cpus);

		cpu->id = *id;
		cpu->domain = topology_domain(topology, *id);
		cpu->node = -1;
		vec_each(node, &topology->nodes)
			if (cpu_list_has(&node->cpus, *id))
				cpu->node = node->id;
		snprintf(cpu->core_type, sizeof(cpu->core_type), "%s", core_type(topology, *id));
	}
	vec_free(&present);
}

static bool file_says(const struct topology *topology, const char *name, const char *wanted)
{
	autofree char *text = read_text(topology, name);

	return !strcmp(text, wanted);
}

bool topology_has_smt(const struct topology *topology)
{
	return file_says(topology, CPU_DIRECTORY "/smt/active", "1");
}

bool topology_has_mediated_pmu(const struct topology *topology)
{
	return file_says(topology, "/sys/module/kvm_intel/parameters/enable_mediated_pmu", "Y") ||
	       file_says(topology, "/sys/module/kvm_amd/parameters/enable_mediated_pmu", "Y");
}

/* A CPU that was offline at the start is taken to be in the first. Past the limit, they share. */
uint32_t topology_domain(const struct topology *topology, uint32_t cpu)
{
	const struct cache_domain *domain = find_domain(topology, cpu);

	return domain ? (uint32_t)(domain - topology->domains.at) % DOMAIN_LIMIT : 0;
}

uint32_t topology_last_cache(const struct topology *topology)
{
	uint64_t last = 0;

	for (int index = 0;; index++) {
		autofree char *path = xasprintf("%s" CPU_DIRECTORY "/cpu0/cache/index%d/level",
						topology->root, index);
		uint64_t level;

		if (file_read_number(AT_FDCWD, path, &level))
			return (uint32_t)last;
		last = level > last ? level : last;
	}
}
