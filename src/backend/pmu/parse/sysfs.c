/* Events as a PMU describes them in sysfs: PMU/TERM=VALUE,.../, PMU/ALIAS/ and a bare ALIAS. */
#include <ctype.h>
#include <dirent.h>
#include <errno.h>

#include "backend/pmu/parse/event_parse.h"
#include "base/file.h"
#include "base/text.h"

enum {
	TEXT_SIZE = 512
};

struct builder {
	const struct pmu *pmu;
	struct encoding encoding;
	struct error *error;
};

static const char *const config_words[CONFIG_WORDS] = { "config", "config1", "config2" };

/* Offers each name in one of the PMU's folders, and returns the one that is the typed word. */
static char *find_entry(const struct pmu *pmu, const char *folder, struct hint *hint)
{
	autofree char *path = xasprintf("%s/%s", pmu->directory, folder);
	DIR *directory = opendir(path);
	char *found = NULL;

	if (!directory)
		return NULL;
	for (const struct dirent *entry; !found && (entry = readdir(directory));) {
		/* NAME.scale and NAME.unit are not events. */
		if (strchr(entry->d_name, '.'))
			continue;
		hint_offer(hint, entry->d_name);
		if (text_same_word(entry->d_name, hint->typed))
			found = xasprintf("%s/%s", path, entry->d_name);
	}
	closedir(directory);
	return found;
}

static bool read_entry(const struct pmu *pmu, const char *folder, struct hint *hint,
		       char text[TEXT_SIZE])
{
	autofree char *path = find_entry(pmu, folder, hint);

	return path && !file_read(AT_FDCWD, path, text, TEXT_SIZE);
}

/* -1 if it is none of them. */
static int config_index(const char *name)
{
	for (int i = 0; i < CONFIG_WORDS; i++)
		if (text_same_word(name, config_words[i]))
			return i;
	return -1;
}

/* A format such as "config:0-7,32-35" spreads a value's bits, lowest first, over those ranges. */
static int deposit_bits(struct builder *builder, const char *term, char *format, uint64_t value)
{
	const int index = config_index(strsep(&format, ":"));
	cpu_list bits = { 0 };

	if (index < 0 || !format || parse_cpus(term, format, &bits, builder->error) ||
	    *vec_last(&bits) > 63) {
		vec_free(&bits);
		return error_usage(builder->error,
				   "-e: %s's term '%s' has a format that cgperf cannot set; leave "
				   "it out",
				   builder->pmu->name, term);
	}
	uint64_t *word = &builder->encoding.config[index];
	const size_t width = bits.len;

	vec_each(bit, &bits) {
		*word = (*word & ~(UINT64_C(1) << *bit)) | (value & 1) << *bit;
		value >>= 1;
	}
	vec_free(&bits);
	if (value)
		return error_usage(builder->error,
				   "-e: the value of '%s' is too large; %s gives it %zu bits", term,
				   builder->pmu->name, width);
	return 0;
}

/* Sets "TERM=VALUE", or "TERM" to 1. Returns 1 if the PMU has that term, else 0; or -1. */
static int set_term(struct builder *builder, const char *text, struct hint *hint)
{
	const char *equals = strchr(text, '=');
	const int index = config_index(hint->typed);
	uint64_t value = 1;
	char format[TEXT_SIZE];

	if (index < 0 && !read_entry(builder->pmu, "format", hint, format))
		return 0;
	if (equals) {
		char *end;

		errno = 0;
		value = strtoull(equals + 1, &end, strncasecmp(equals + 1, "0x", 2) ? 10 : 16);
		if (!isdigit((unsigned char)equals[1]) || *end || errno)
			return error_usage(
				builder->error,
				"-e: cannot read '%.40s=%.40s'; give a number like 60 or 0x3c",
				hint->typed, equals + 1);
	}
	if (index < 0)
		return deposit_bits(builder, hint->typed, format, value) ? -1 : 1;
	builder->encoding.config[index] = value;
	return 1;
}

static int apply_term(struct builder *builder, const char *term)
{
	autofree char *key = xstrndup(term, strcspn(term, "="));
	struct hint hint = { .typed = key };
	const int found = set_term(builder, term, &hint);

	if (found)
		return found < 0 ? -1 : 0;
	free(find_entry(builder->pmu, "events", &hint));
	if (*hint.name && hint.distance <= 1 + strlen(hint.typed) / 3)
		return error_usage(builder->error,
				   "-e: %s has no term or event '%.80s'; did you mean %s?",
				   builder->pmu->name, hint.typed, hint.name);
	return error_usage(builder->error,
			   "-e: %s has no term or event '%.80s'; see format/ and events/ in %s",
			   builder->pmu->name, hint.typed, builder->pmu->directory);
}

static int encode_terms(const struct pmu *pmu, const char *terms, struct encoding *encoding,
			struct error *error)
{
	struct builder builder = { pmu, { .present = true, .type = pmu->type }, error };
	int result = 0;
	word_list typed = parse_words(terms), expanded = { 0 };

	/* Each alias among the terms is replaced with what it stands for. */
	vec_each(term, &typed) {
		struct hint hint = { .typed = *term };
		char meaning[TEXT_SIZE];
		word_list parts =
			parse_words(read_entry(pmu, "events", &hint, meaning) ? meaning : *term);

		vec_each(part, &parts)
			vec_push(&expanded, *part);
		vec_free(&parts);
	}
	parse_words_free(&typed);
	vec_each(term, &expanded)
		if (!result)
			result = apply_term(&builder, *term);
	parse_words_free(&expanded);
	if (!result)
		*encoding = builder.encoding;
	return result;
}

/* With `only` NULL it is each core PMU that can: "cpu" on a host that names them otherwise. */
static int encode_on_cores(struct parsed_event *event, const struct pmu *only, const char *terms,
			   const struct core_kinds *kinds, struct error *error)
{
	for (int kind = 0; kind < kinds->count; kind++)
		if (!only || kinds->pmus[kind] == only)
			event->hardware |=
				!encode_terms(kinds->pmus[kind], terms, &event->on[kind], error);
	return event->hardware ? 0 : -1;
}

static int encode_on_pmu(struct parsed_event *event, const struct pmu *pmu, const char *terms,
			 const struct core_kinds *kinds, struct error *error)
{
	if (!pmu || pmu->core)
		return encode_on_cores(event, pmu, terms, kinds, error);
	if (pmu->uncore)
		return error_usage(error,
				   "-e: %s counts for many CPUs at once, so it cannot be split by "
				   "cgroup; use a core event",
				   pmu->name);
	for (int kind = 0; kind < kinds->count; kind++)
		if (encode_terms(pmu, terms, &event->on[kind], error))
			return -1;
	return 0;
}

static int find_pmu(const char *name, const struct core_kinds *kinds, const struct pmu **found,
		    struct error *error)
{
	struct hint hint = { .typed = name };

	*found = NULL;
	vec_each(pmu, &kinds->topology->pmus) {
		hint_offer(&hint, pmu->name);
		if (text_same_word(name, pmu->name))
			*found = pmu;
	}
	if (*found || (text_same_word(name, "cpu") && kinds->pmus[0]))
		return 0;
	if (*hint.name && hint.distance <= 1 + strlen(name) / 4)
		return error_usage(error, "-e: this host has no PMU '%.80s'; did you mean %s?",
				   name, hint.name);
	return error_usage(error,
			   "-e: this host has no PMU '%.80s'; use one in "
			   "/sys/bus/event_source/devices",
			   name);
}

/* Takes out perf's name=NAME, and gives the rest in lower case, joined by single commas. */
static char *tidy_terms(struct parsed_event *event, const char *terms)
{
	word_list words = parse_words(terms);
	autofree char *tidy = xcalloc(strlen(terms) + 1, 1);
	char *end = tidy;

	vec_each(word, &words) {
		if (strncasecmp(*word, "name=", 5) != 0)
			end = stpcpy(stpcpy(end, end > tidy ? "," : ""), *word);
		else if (!event->name)
			event->name = xstrdup(*word + 5);
	}
	parse_words_free(&words);
	return text_lower(tidy);
}

static int parse_terms(struct parsed_event *event, const char *text, const struct core_kinds *kinds,
		       struct error *error)
{
	autofree char *copy = xstrdup(text);
	char *rest = copy;
	const char *name = strsep(&rest, "/");
	autofree char *terms = tidy_terms(event, strsep(&rest, "/"));
	const struct pmu *pmu;

	if (!rest || *rest || !*terms)
		return error_usage(
			error,
			"-e: cannot read '%.80s'; write it like cpu/event=0x3c,umask=0/, "
			"with u or k after it if you wish",
			text);
	if (find_pmu(name, kinds, &pmu, error) || encode_on_pmu(event, pmu, terms, kinds, error))
		return -1;
	event->spec = xasprintf("%s/%s/", pmu ? pmu->name : "cpu", terms);
	return 1;
}

static char *find_core_alias(const struct core_kinds *kinds, struct hint *hint)
{
	char *path = NULL;

	for (int kind = 0; kind < kinds->count && kinds->pmus[kind] && !path; kind++)
		path = find_entry(kinds->pmus[kind], "events", hint);
	return path;
}

int event_parse_sysfs(struct parsed_event *event, const char *text, const struct core_kinds *kinds,
		      struct error *error)
{
	struct hint hint = { .typed = text };

	if (strchr(text, '/'))
		return parse_terms(event, text, kinds, error);
	autofree char *path = find_core_alias(kinds, &hint);

	if (!path)
		return 0;
	event->spec = xstrdup(strrchr(path, '/') + 1);
	return encode_on_cores(event, NULL, text, kinds, error) ? -1 : 1;
}

void event_hint_sysfs(struct hint *hint, const struct core_kinds *kinds)
{
	free(find_core_alias(kinds, hint));
}
