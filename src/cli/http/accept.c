#include "cli/http/accept.h"

#include <event2/keyvalq_struct.h>
#include <sys/queue.h>

#include "base/text.h"

/* Among equals the first is chosen. No version changes anything that cgperf writes. */
static const struct offer {
	const char *type, *family, *version;
	enum dialect dialect;
} offers[] = {
	{ "text/plain", "text/*", "0.0.4", DIALECT_PROMETHEUS },
	{ "text/plain", "text/*", "1.0.0", DIALECT_PROMETHEUS },
	{ "application/openmetrics-text", "application/*", "1.0.0", DIALECT_OPENMETRICS },
	{ "application/openmetrics-text", "application/*", "0.0.1", DIALECT_OPENMETRICS },
};

/* One element of a header's list. */
struct range {
	char *name;
	char *version; /* NULL for any */
	double weight;
	bool allows_utf8;
};

typedef VEC(struct range) range_list;

enum precision {
	MATCHES_NOT,
	MATCHES_ANY_TYPE,
	MATCHES_FAMILY,
	MATCHES_TYPE,
	MATCHES_VERSION,
};

/* Like strsep(), but a separator inside quotes is text. */
static char *cut_field(char **rest, char separator)
{
	char *field = *rest;
	bool quoted = false;

	*rest = NULL;
	for (char *at = field; at && *at && !*rest; at++) {
		if (*at == '"') {
			quoted = !quoted;
		} else if (quoted && *at == '\\' && at[1]) {
			at++;
		} else if (!quoted && *at == separator) {
			*at = '\0';
			*rest = at + 1;
		}
	}
	return field;
}

static void read_parameter(struct range *range, char *text)
{
	autofree char *name = text_trim(cut_field(&text, '='));

	if (!text)
		return;
	text += strspn(text, " \t\"");
	text[strcspn(text, " \t\"")] = '\0';
	if (!strcasecmp(name, "q"))
		range->weight = strtod(text, NULL);
	else if (!strcasecmp(name, "escaping"))
		range->allows_utf8 = !strcmp(text, "allow-utf-8");
	else if (!strcasecmp(name, "version") && !range->version)
		range->version = xstrdup(text);
}

/* A header that is repeated is one list. */
static range_list read_ranges(const struct evkeyvalq *headers, const char *name)
{
	range_list ranges = { 0 };

	for (const struct evkeyval *header = TAILQ_FIRST(headers); header;
	     header = TAILQ_NEXT(header, next)) {
		autofree char *value =
			strcasecmp(header->key, name) ? NULL : xstrdup(header->value);

		for (char *rest = value; rest;) {
			char *text = cut_field(&rest, ',');
			struct range *range = vec_add(&ranges);

			*range = (struct range){ .name = text_trim(cut_field(&text, ';')),
						 .weight = 1 };
			while (text)
				read_parameter(range, cut_field(&text, ';'));
		}
	}
	return ranges;
}

static void free_ranges(range_list *ranges)
{
	vec_each(range, ranges) {
		free(range->name);
		free(range->version);
	}
	vec_free(ranges);
}

static enum precision match_offer(const struct range *range, const struct offer *offer)
{
	if (!strcmp(range->name, "*/*"))
		return MATCHES_ANY_TYPE;
	if (!strcasecmp(range->name, offer->family))
		return MATCHES_FAMILY;
	if (strcasecmp(range->name, offer->type) != 0)
		return MATCHES_NOT;
	if (!range->version)
		return MATCHES_TYPE;
	return strcmp(range->version, offer->version) == 0 ? MATCHES_VERSION : MATCHES_NOT;
}

struct choice {
	const struct offer *offer;
	const struct range *range; /* the most precise that matches it, or NULL */
	enum precision precision;
};

/* At equal weight, what is named beats a wildcard, and then what is listed first wins. */
static bool is_preferred(struct choice one, struct choice other)
{
	if (!one.range || !(one.range->weight > 0))
		return false;
	if (!other.range)
		return true;
	if (one.range->weight != other.range->weight)
		return one.range->weight > other.range->weight;
	if ((one.precision >= MATCHES_TYPE) != (other.precision >= MATCHES_TYPE))
		return one.precision >= MATCHES_TYPE;
	return one.range < other.range;
}

static double weigh_coding(const range_list *ranges, const char *coding)
{
	double weight = 0;

	vec_each(range, ranges) {
		if (!strcasecmp(range->name, coding))
			return range->weight;
		if (!strcmp(range->name, "*"))
			weight = range->weight;
	}
	return weight;
}

struct representation http_accept(const struct evkeyvalq *headers)
{
	range_list ranges = read_ranges(headers, "Accept");
	struct choice best = { offers, NULL, MATCHES_NOT };

	for (size_t i = 0; i < ARRAY_SIZE(offers); i++) {
		const struct offer *offer = &offers[i];
		struct choice choice = { offer, NULL, MATCHES_NOT };

		vec_each(range, &ranges)
			if (match_offer(range, offer) > choice.precision)
				choice = (struct choice){ offer, range, match_offer(range, offer) };
		if (is_preferred(choice, best))
			best = choice;
	}
	range_list codings = read_ranges(headers, "Accept-Encoding");
	const double gzip = weigh_coding(&codings, "gzip");
	const double identity = weigh_coding(&codings, "identity");

	free_ranges(&codings);
	struct representation chosen = { best.offer->dialect, gzip > 0 && gzip >= identity, "" };

	/* Every name is of letters, digits and underscores, so both schemes leave it as it is. */
	snprintf(chosen.content_type, sizeof(chosen.content_type),
		 "%s; version=%s; charset=utf-8; escaping=%s", best.offer->type,
		 best.offer->version,
		 best.range && best.range->allows_utf8 ? "allow-utf-8" : "underscores");
	free_ranges(&ranges);
	return chosen;
}
