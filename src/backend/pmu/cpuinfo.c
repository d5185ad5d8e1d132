#include "backend/pmu/cpuinfo.h"

#include "base/text.h"

/* arm64 gives only the numbers of the implementer and of the part. */
static const struct {
	uint32_t implementer, part;
	const char *name;
} arm_cores[] = {
	{ 0x41, 0xd03, "Cortex-A53" },	{ 0x41, 0xd04, "Cortex-A35" },
	{ 0x41, 0xd05, "Cortex-A55" },	{ 0x41, 0xd07, "Cortex-A57" },
	{ 0x41, 0xd08, "Cortex-A72" },	{ 0x41, 0xd09, "Cortex-A73" },
	{ 0x41, 0xd0a, "Cortex-A75" },	{ 0x41, 0xd0b, "Cortex-A76" },
	{ 0x41, 0xd0c, "Neoverse-N1" }, { 0x41, 0xd0d, "Cortex-A77" },
	{ 0x41, 0xd40, "Neoverse-V1" }, { 0x41, 0xd41, "Cortex-A78" },
	{ 0x41, 0xd44, "Cortex-X1" },	{ 0x41, 0xd46, "Cortex-A510" },
	{ 0x41, 0xd47, "Cortex-A710" }, { 0x41, 0xd48, "Cortex-X2" },
	{ 0x41, 0xd49, "Neoverse-N2" }, { 0x41, 0xd4d, "Cortex-A715" },
	{ 0x41, 0xd4e, "Cortex-X3" },	{ 0x41, 0xd4f, "Neoverse-V2" },
	{ 0x41, 0xd80, "Cortex-A520" }, { 0x41, 0xd81, "Cortex-A720" },
	{ 0x41, 0xd82, "Cortex-X4" },	{ 0x41, 0xd84, "Neoverse-V3" },
	{ 0x41, 0xd8e, "Neoverse-N3" }, { 0x43, 0x0af, "ThunderX2" },
	{ 0x46, 0x001, "A64FX" },	{ 0x48, 0xd01, "TaiShan-v110" },
	{ 0x61, 0x022, "M1-Icestorm" }, { 0x61, 0x023, "M1-Firestorm" },
	{ 0x61, 0x032, "M2-Blizzard" }, { 0x61, 0x033, "M2-Avalanche" },
	{ 0x6d, 0xd49, "Cobalt-100" },	{ 0xc0, 0xac3, "AmpereOne" },
	{ 0xc0, 0xac4, "AmpereOne-A" },
};

struct cpuinfo_parser {
	struct cpuinfo *info;
	uint32_t cpu, implementer, variant, part;
	char vendor_id[16];
	bool done;
};

static void add_arm_core(struct cpuinfo_parser *parser, uint32_t part)
{
	struct core_name *core = vec_add(&parser->info->cores);

	parser->info->vendor = VENDOR_ARM;
	parser->part = part;
	core->cpu = parser->cpu;
	snprintf(core->name, sizeof(core->name), "arm64-%02x-%03x", parser->implementer, part);
	for (size_t i = 0; i < ARRAY_SIZE(arm_cores); i++)
		if (arm_cores[i].implementer == parser->implementer && arm_cores[i].part == part)
			snprintf(core->name, sizeof(core->name), "%s", arm_cores[i].name);
}

static void parse_line(struct cpuinfo_parser *parser, char *line)
{
	struct cpuinfo *info = parser->info;
	autofree char *key = text_trim(strsep(&line, ":"));
	autofree char *value = text_trim(line ?: "");
	const uint32_t number = (uint32_t)strtoul(value, NULL, 0);

	if (!strcmp(key, "processor"))
		parser->cpu = number;
	else if (!strcmp(key, "vendor_id"))
		snprintf(parser->vendor_id, sizeof(parser->vendor_id), "%s", value);
	else if (!strcmp(key, "model"))
		snprintf(info->cpuid, sizeof(info->cpuid), "%s-%u-%X", parser->vendor_id,
			 info->family, number);
	else if (!strcmp(key, "CPU variant"))
		parser->variant = number;
	else if (!strcmp(key, "CPU revision"))
		snprintf(info->cpuid, sizeof(info->cpuid), "%X-%X-r%up%u", parser->implementer,
			 parser->part, parser->variant, number);
	else if (!strcmp(key, "cpu family"))
		info->family = number;
	else if (!info->model && (!strcmp(key, "model name") || !strcmp(key, "cpu")))
		info->model = xstrdup(value);
	else if (!strcmp(key, "CPU implementer"))
		parser->implementer = number;
	else if (!strcmp(key, "CPU part"))
		add_arm_core(parser, number);
	else if (!strcmp(key, "flags"))
		info->guest = strstr(value, "hypervisor");
	/* The other x86 CPUs say the same, and the kernel takes long to write them all out. */
	parser->done = !strcmp(key, "flags");
}

void cpuinfo_read(struct cpuinfo *info, const char *path)
{
	struct cpuinfo_parser parser = { .info = info };
	FILE *file = fopen(path, "re");
	autofree char *line = NULL;
	size_t size = 0;

	*info = (struct cpuinfo){ 0 };
	while (file && !parser.done && getline(&line, &size, file) > 0)
		parse_line(&parser, line);
	if (file)
		fclose(file);
	if (!strcmp(parser.vendor_id, "GenuineIntel"))
		info->vendor = VENDOR_INTEL;
	else if (!strcmp(parser.vendor_id, "AuthenticAMD") ||
		 !strcmp(parser.vendor_id, "HygonGenuine"))
		info->vendor = VENDOR_AMD;
	else if (parser.vendor_id[0])
		info->vendor = VENDOR_OTHER;
	/* The model is named after its kinds of core, each once. */
	int kinds = 0;

	vec_each(core, &info->cores) {
		const struct core_name *first = info->cores.at;

		while (strcmp(first->name, core->name) != 0)
			first++;
		if (first != core)
			continue;
		autofree char *before = info->model;

		info->model =
			kinds++ ? xasprintf("%s + %s", before, core->name) : xstrdup(core->name);
	}
	if (kinds < 2)
		vec_free(&info->cores);
	if (info->cores.len)
		info->cpuid[0] = '\0';
	if (!info->model)
		info->model = xstrdup("unknown CPU");
}

void cpuinfo_clear(struct cpuinfo *info)
{
	free(info->model);
	vec_free(&info->cores);
}
