#include "base/parse.h"

#include <inttypes.h>
#include <math.h>

#include "base/text.h"

#define DIGITS "0123456789"
#define SPACES " \t\r\n"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

struct unit_suffix {
	const char *names;
	double scale;
};

struct quantity {
	const struct unit_suffix *units; /* ends with a NULL name */
	double bare_scale, most;
	const char *examples;
};

static const struct unit_suffix time_units[] = {
	{ "us usec", 1e3 },
	{ "ms msec msecs millisecond milliseconds", 1e6 },
	{ "s sec secs second seconds", 1e9 },
	{ "m min mins minute minutes", 60e9 },
	{ "h hr hrs hour hours", 3600e9 },
	{ "d day days", 86400e9 },
	{ 0 },
};

static const struct unit_suffix size_units[] = {
	{ "b byte bytes", 1 },	   { "k kb kib ki", 0x1p10 }, { "m mb mib mi", 0x1p20 },
	{ "g gb gib gi", 0x1p30 }, { "t tb tib ti", 0x1p40 }, { 0 },
};

/* Reads one "NUMBER UNIT" and moves past it. Returns NaN if there is none. */
static double take_term(const char **text, const struct quantity *quantity, bool first)
{
	const size_t digits = strspn(*text, DIGITS ".,");
	autofree char *number = xstrndup(*text, digits);
	char *end = strchr(number, ',');

	if (end)
		*end = '.';
	const double value = strtod(number, &end);
	const char *rest = *text + digits + strspn(*text + digits, SPACES);
	autofree char *unit = xstrndup(rest, strspn(rest, LETTERS));

	rest += strlen(unit);
	*text = rest + strspn(rest, SPACES);
	if (!digits || *end)
		return NAN;
	if (!*unit)
		return first && !**text ? value * quantity->bare_scale : NAN;
	for (const struct unit_suffix *each = quantity->units; each->names; each++)
		if (parse_has_word(each->names, unit))
			return value * each->scale;
	return NAN;
}

static int parse_quantity(const char *what, const char *text, const struct quantity *quantity,
			  uint64_t *result, struct error *error)
{
	const char *rest = text + strspn(text, SPACES);
	double sum = take_term(&rest, quantity, true);

	while (*rest && !isnan(sum))
		sum += take_term(&rest, quantity, false);
	if (isnan(sum))
		return error_usage(error, "%s: cannot read '%.80s'; write it like %s", what, text,
				   quantity->examples);
	const char *comma = strchr(text, ','), *start = text + strspn(text, SPACES);

	/* "1,500" is 1.5 in one country and 1500 in the next. */
	if (comma && comma > start && *start != '0' && strspn(comma + 1, DIGITS) == 3)
		return error_usage(
			error,
			"%s: the comma in '%.80s' may mark decimals or thousands; use a point, or no separator",
			what, text);
	if (sum > quantity->most)
		return error_usage(error, "%s: '%.80s' is too large; write it like %s", what, text,
				   quantity->examples);
	*result = (uint64_t)llround(sum);
	return 0;
}

int parse_duration(const char *what, const char *text, uint64_t *ns, struct error *error)
{
	static const struct quantity time = { time_units, 1e9, 3653 * 86400e9,
					      "0.5, 500ms, 2s or 1m" };

	return parse_quantity(what, text, &time, ns, error);
}

int parse_size(const char *what, const char *text, uint64_t *bytes, struct error *error)
{
	static const struct quantity size = { size_units, 1, 0x1p56, "500k, 64M or 2G" };

	return parse_quantity(what, text, &size, bytes, error);
}

int parse_percent(const char *what, const char *text, uint64_t *ppm, struct error *error)
{
	static const struct unit_suffix no_units[] = { { 0 } };
	static const struct quantity percent = { no_units, 1e4, 1e6, "0.5 or 2%" };
	autofree char *number = text_trim(text);
	char *sign = strchr(number, '%');

	if (sign && !sign[1])
		*sign = '\0';
	return parse_quantity(what, number, &percent, ppm, error);
}

int parse_count(const char *what, const char *text, uint64_t least, uint64_t most, uint64_t *count,
		struct error *error)
{
	autofree char *digits = text_trim(text);
	const uint64_t value = strtoull(digits, NULL, 10);

	if (!*digits || digits[strspn(digits, DIGITS)] || value < least || value > most)
		return error_usage(error,
				   "%s: cannot use '%.80s'; give a whole number from %" PRIu64
				   " to %" PRIu64,
				   what, text, least, most);
	*count = value;
	return 0;
}

/* Returns CPU_LIMIT where there is no usable number. */
static uint32_t take_cpu(const char **text)
{
	const size_t digits = strspn(*text, DIGITS);
	const uint64_t cpu = digits ? strtoull(*text, NULL, 10) : CPU_LIMIT;

	*text += digits + strspn(*text + digits, SPACES);
	return cpu < CPU_LIMIT ? (uint32_t)cpu : CPU_LIMIT;
}

static bool mark_cpus(const char *text, bool chosen[CPU_LIMIT])
{
	text += strspn(text, SPACES);
	do {
		const uint32_t first = take_cpu(&text);
		uint32_t last = first;

		if (*text == '-') {
			text += 1 + strspn(text + 1, SPACES);
			last = take_cpu(&text);
		}
		if (last == CPU_LIMIT || first > last)
			return false;
		memset(&chosen[first], true, last - first + 1);
		text += strspn(text, "," SPACES);
	} while (*text);
	return true;
}

int parse_cpus(const char *what, const char *text, cpu_list *cpus, struct error *error)
{
	bool chosen[CPU_LIMIT] = { 0 };

	if (!mark_cpus(text, chosen))
		return error_usage(error, "%s: cannot read '%.80s'; list CPUs below %d like 0-3,8",
				   what, text, CPU_LIMIT);
	cpus->len = 0;
	for (uint32_t cpu = 0; cpu < CPU_LIMIT; cpu++)
		if (chosen[cpu])
			vec_push(cpus, cpu);
	return 0;
}

int parse_choice(const char *what, const char *text, const char *const *choices,
		 struct error *error)
{
	autofree char *word = text_trim(text);
	char known[256] = "";

	for (int i = 0; choices[i]; i++) {
		const size_t used = strlen(known);

		if (text_same_word(word, choices[i]))
			return i;
		snprintf(known + used, sizeof(known) - used, "%s%s", i ? ", " : "", choices[i]);
	}
	return error_usage(error, "%s: unknown value '%.80s'; use one of %s", what, text, known);
}

word_list parse_words(const char *text)
{
	word_list words = { 0 };

	while (*(text += strspn(text, "," SPACES))) {
		const size_t length = strcspn(text, "," SPACES);

		vec_push(&words, xstrndup(text, length));
		text += length;
	}
	return words;
}

void parse_words_free(word_list *words)
{
	vec_each(word, words)
		free(*word);
	vec_free(words);
}

bool parse_has_word(const char *text, const char *word)
{
	word_list words = parse_words(text);
	bool found = false;

	vec_each(each, &words)
		found |= text_same_word(*each, word);
	parse_words_free(&words);
	return found;
}
