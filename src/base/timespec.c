#include "base/timespec.h"

#include <fnmatch.h>
#include <regex.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/parse.h"
#include "base/text.h"

#define DATE_PATTERN "(([0-9]{4})[-/]([0-9]{1,2})[-/]([0-9]{1,2})(t| +|$))?"
#define TIME_PATTERN \
	"(([0-9]{1,2})(:([0-9]{2})(:([0-9]{2})([.,]([0-9]+))?)?)? *(([ap])\\.?m\\.?)?)?"
#define ZONE_PATTERN "(z|utc|gmt)? *(([+-])([0-9]{1,2}):?([0-9]{2})?)?"

/* The pattern's groups. */
enum match_group {
	YEAR = 2,
	MONTH,
	DAY,
	HOUR = 7,
	MINUTE = 9,
	SECOND = 11,
	FRACTION = 13,
	HALF = 15,
	UTC,
	SIGN = 18,
	ZONE_HOURS,
	ZONE_MINUTES,
	GROUP_COUNT,
};

enum {
	DAY_S = 86400,
	TEXT_LONGEST = 80,
	STAMP_SIZE = 48,
};

struct zone {
	bool given;
	int east_s;
};

struct clock_time {
	struct tm tm;
	bool dated;
	uint64_t fraction_ns;
	uint64_t precision_ns; /* "10:15" stands for a whole minute */
	struct zone zone;
};

struct timespec_query {
	const char *what, *text;
	struct time_span recording;
	struct zone zone; /* for a time that names none */
	struct error *error;
};

/* `ns` holds only if it is neither early nor late. */
struct timespec_result {
	uint64_t ns;
	bool early, late;
	bool skipped;		  /* the clocks went forward past it during the recording */
	bool daily;		  /* it is outside and has no date, so it is both early and late */
	uint64_t lead_ns, lag_ns; /* from its nearest occurrences to the start, and from the end */
	bool leads_that_day, lags_that_day; /* those are on the date of the start, and of the end */
	struct zone zone;
};

/* strptime() cannot do this: it has no fractions, "p.m." or "+2", and does not say what it read. */
static bool read_clock(const char *word, struct clock_time *time)
{
	regmatch_t groups[GROUP_COUNT];
	int field[GROUP_COUNT] = { 0 };
	bool has[GROUP_COUNT];
	regex_t pattern;

	if (strlen(word) > TEXT_LONGEST ||
	    regcomp(&pattern, "^" DATE_PATTERN TIME_PATTERN " *" ZONE_PATTERN "$", REG_EXTENDED))
		return false;
	const bool matched = !regexec(&pattern, word, GROUP_COUNT, groups, 0);

	regfree(&pattern);
	if (!matched)
		return false;
	for (int i = 0; i < GROUP_COUNT; i++) {
		has[i] = groups[i].rm_so >= 0;
		if (has[i]) {
			autofree char *digits =
				xstrndup(word + groups[i].rm_so,
					 (size_t)(groups[i].rm_eo - groups[i].rm_so));

			field[i] = (int)strtol(digits, NULL, 10);
		}
	}
	if (!(has[YEAR] || has[MINUTE] || has[HALF]) || field[HOUR] > 23 || field[MINUTE] > 59 ||
	    field[SECOND] > 59 || field[ZONE_HOURS] > 23 || field[ZONE_MINUTES] > 59 ||
	    (has[HALF] && (field[HOUR] < 1 || field[HOUR] > 12)))
		return false;
	if (has[HALF])
		field[HOUR] = field[HOUR] % 12 + (word[groups[HALF].rm_so] == 'p' ? 12 : 0);
	const int zone_s = 3600 * field[ZONE_HOURS] + 60 * field[ZONE_MINUTES];
	const bool west = has[SIGN] && word[groups[SIGN].rm_so] == '-';

	*time = (struct clock_time){
		.tm = { .tm_year = field[YEAR] - 1900,
			.tm_mon = field[MONTH] - 1,
			.tm_mday = field[DAY],
			.tm_hour = field[HOUR],
			.tm_min = field[MINUTE],
			.tm_sec = field[SECOND] },
		.dated = has[YEAR],
		.precision_ns = NS_PER_S * (has[SECOND] ? 1
					    : has[HOUR] ? 60
							: DAY_S),
		.zone = { has[UTC] || has[SIGN], west ? -zone_s : zone_s },
	};
	for (regoff_t i = groups[FRACTION].rm_so;
	     i < groups[FRACTION].rm_eo && time->precision_ns > 1; i++) {
		time->precision_ns /= 10;
		time->fraction_ns += (uint64_t)(word[i] - '0') * time->precision_ns;
	}
	/* timegm() moves a day that the month lacks into the next. */
	struct tm normal = time->tm;

	timegm(&normal);
	return !time->dated ||
	       (normal.tm_mday == time->tm.tm_mday && normal.tm_mon == time->tm.tm_mon);
}

static struct tm to_calendar(uint64_t ns, struct zone zone)
{
	const time_t seconds = (time_t)(ns / NS_PER_S) + zone.east_s;
	struct tm tm;

	tzset();
	if (zone.given) {
		gmtime_r(&seconds, &tm);
		tm.tm_gmtoff = zone.east_s;
	} else {
		localtime_r(&seconds, &tm);
	}
	return tm;
}

/* In a form that can be typed back. */
static const char *format_stamp(uint64_t ns, struct zone zone, char text[STAMP_SIZE])
{
	const struct tm tm = to_calendar(ns, zone);

	strftime(text, STAMP_SIZE, "%Y-%m-%d %H:%M:%S %z", &tm);
	return text;
}

static int refuse_time(const struct timespec_query *query, const char *fault, const char *remedy)
{
	char first[STAMP_SIZE], last[STAMP_SIZE];

	return error_usage(query->error,
			   "%s: '%.80s' %s the recording, which runs from %s to %s; %s",
			   query->what, query->text, fault,
			   format_stamp(query->recording.first_ns, query->zone, first),
			   format_stamp(query->recording.last_ns, query->zone, last), remedy);
}

static int refuse_outside(struct timespec_query query, const struct timespec_result *result)
{
	query.zone = result->zone;
	return refuse_time(&query, "is outside", "give a time in that span, or start or end");
}

/* False if the local clock never showed that time with that `summer`. */
static bool to_seconds(struct tm tm, struct zone zone, bool summer, time_t *seconds)
{
	const struct tm typed = tm;

	tm.tm_isdst = summer;
	*seconds = zone.given ? timegm(&tm) - zone.east_s : mktime(&tm);
	return (tm.tm_isdst > 0) == summer && tm.tm_hour == typed.tm_hour &&
	       tm.tm_min == typed.tm_min;
}

static void note_outside(const struct timespec_query *query, int day, __int128 ns,
			 struct timespec_result *result)
{
	const struct time_span recording = query->recording;
	const bool early = ns < recording.first_ns;
	const __int128 distance = early ? recording.first_ns - ns : ns - recording.last_ns;

	if (early && (!result->early || distance < result->lead_ns)) {
		result->early = true;
		result->lead_ns = (uint64_t)distance;
		result->leads_that_day =
			to_calendar(recording.first_ns, query->zone).tm_mday == day;
	} else if (!early && (!result->late || distance < result->lag_ns)) {
		result->late = true;
		result->lag_ns = (uint64_t)distance;
		result->lags_that_day = to_calendar(recording.last_ns, query->zone).tm_mday == day;
	}
}

/* How often the time, on its date, falls in the recording: twice if the clocks went back. */
static int count_on_date(const struct timespec_query *query, const struct clock_time *time,
			 struct timespec_result *result)
{
	time_t seconds[2];
	bool shown = false;
	int count = 0;

	for (int summer = 0; summer <= 1; summer++) {
		if (!to_seconds(time->tm, query->zone, summer, &seconds[summer]))
			continue;
		const __int128 start = (__int128)seconds[summer] * NS_PER_S + time->fraction_ns;

		shown = true;
		if (start > query->recording.last_ns ||
		    start + time->precision_ns <= query->recording.first_ns) {
			note_outside(query, time->tm.tm_mday, start, result);
			continue;
		}
		result->ns = (uint64_t)MAX(start, query->recording.first_ns);
		count++;
	}
	if (shown)
		return count;
	/* The clocks went forward between the two things that the time could have meant. */
	const __int128 early_ns = (__int128)MIN(seconds[0], seconds[1]) * NS_PER_S;
	const __int128 late_ns = (__int128)MAX(seconds[0], seconds[1]) * NS_PER_S;

	if (early_ns > query->recording.last_ns || late_ns < query->recording.first_ns)
		note_outside(query, time->tm.tm_mday, late_ns, result);
	else
		result->skipped = true;
	return 0;
}

static int count_on_any_date(const struct timespec_query *query, struct clock_time time,
			     struct timespec_result *result)
{
	const time_t first = (time_t)(query->recording.first_ns / NS_PER_S) - 2 * DAY_S;
	const time_t last = (time_t)(query->recording.last_ns / NS_PER_S) + 2 * DAY_S;
	int count = 0;

	for (time_t day = first; day <= last && count < 2; day += DAY_S) {
		struct tm date;

		gmtime_r(&day, &date);
		time.tm.tm_year = date.tm_year;
		time.tm.tm_mon = date.tm_mon;
		time.tm.tm_mday = date.tm_mday;
		count += count_on_date(query, &time, result);
	}
	return count;
}

static int place_clock(struct timespec_query query, const struct clock_time *time,
		       struct timespec_result *result)
{
	if (time->zone.given)
		result->zone = query.zone = time->zone;
	const int count = time->dated ? count_on_date(&query, time, result)
				      : count_on_any_date(&query, *time, result);

	if (result->skipped)
		return refuse_time(&query, "was skipped when the clocks went forward, in",
				   "give another time, or add the date and the zone, as there");
	if (count > 1)
		return refuse_time(&query, "occurs more than once in",
				   "add the date and the zone, as there");
	if (count)
		result->early = result->late = false;
	result->daily = result->early && result->late;
	return count || result->early || result->late ? 0 : refuse_outside(query, result);
}

/* What follows `prefix` and any spaces, or NULL. */
static const char *skip_prefix(const char *word, const char *prefix)
{
	if (!text_starts_with(word, prefix))
		return NULL;
	word += strlen(prefix);
	return word + strspn(word, " ");
}

/* Returns the duration in an offset, or NULL if the words around it disagree. */
static const char *split_offset(char *word, bool *from_end)
{
	const size_t length = strlen(word), ago = strlen("ago");
	const char *past_end = skip_prefix(word, "end") ?: skip_prefix(word, "now");
	const char *past_start = skip_prefix(word, "start");

	*from_end = past_end || *word == '-';
	if (length > ago && !strcmp(word + length - ago, "ago")) {
		word[length - ago] = '\0';
		*from_end = true;
		return word;
	}
	if (past_end)
		return *past_end ? skip_prefix(past_end, "-") : "0";
	if (past_start)
		return *past_start ? skip_prefix(past_start, "+") : "0";
	return skip_prefix(word, *from_end ? "-" : "+") ?: word;
}

static int place_offset(const struct timespec_query *query, char *word,
			struct timespec_result *result)
{
	const uint64_t length_ns = query->recording.last_ns - query->recording.first_ns;
	bool from_end;
	const char *duration = split_offset(word, &from_end);
	uint64_t offset_ns;

	if (!duration || parse_duration(query->what, duration, &offset_ns, query->error))
		return error_usage(
			query->error,
			"%s: cannot read '%.80s' as a time; write it like 10:15:04, 2:30pm UTC, "
			"'2026-03-02 10:15', +5m, -30s, start or end",
			query->what, query->text);
	/* A recording of five minutes may well be a few milliseconds short of them. */
	const bool outside = offset_ns - offset_ns / 100 > length_ns;

	result->early = outside && from_end;
	result->late = outside && !from_end;
	offset_ns = MIN(offset_ns, length_ns);
	result->ns = from_end ? query->recording.last_ns - offset_ns
			      : query->recording.first_ns + offset_ns;
	return 0;
}

static int place_time(const struct timespec_query *query, struct timespec_result *result)
{
	autofree char *trimmed = text_trim(query->text);
	autofree char *word = text_lower(trimmed);
	struct clock_time time;

	*result = (struct timespec_result){ .zone = query->zone };
	/* Some people write 7:15 so, and others a number of seconds. */
	if (!fnmatch("[0-9][.,h][0-5][0-9]", word, 0) ||
	    !fnmatch("[0-2][0-9][.,h][0-5][0-9]", word, 0) ||
	    !fnmatch("[0-2][0-9][0-5][0-9]", word, 0))
		return error_usage(query->error,
				   "%s: '%s' could be a clock time or an offset; write the one "
				   "with a colon, like 7:15, and the other with a sign, like +90s",
				   query->what, word);
	return read_clock(word, &time) ? place_clock(*query, &time, result)
				       : place_offset(query, word, result);
}

int timespec_parse(const char *what, const char *text, struct time_span recording, uint64_t *ns,
		   struct error *error)
{
	const struct timespec_query query = { what, text, recording, .error = error };
	struct timespec_result result;

	if (place_time(&query, &result))
		return -1;
	if (result.early || result.late)
		return refuse_outside(query, &result);
	*ns = result.ns;
	return 0;
}

/* A time without a date overhangs, unless it is nearer on the wrong side, and on that day. */
static int place_span(const struct timespec_query *from, const struct timespec_query *to,
		      struct time_span *span)
{
	struct timespec_result first, last;

	if (place_time(from, &first) || place_time(to, &last))
		return -1;
	if (first.daily ? first.lags_that_day && first.lag_ns < first.lead_ns : first.late)
		return refuse_outside(*from, &first);
	if (last.daily ? last.leads_that_day && last.lead_ns < last.lag_ns : last.early)
		return refuse_outside(*to, &last);
	if (first.daily && last.daily && last.lead_ns <= first.lead_ns)
		return refuse_outside(*to, &last);
	*span = (struct time_span){ first.early ? from->recording.first_ns : first.ns,
				    last.late ? to->recording.last_ns : last.ns };
	return 0;
}

int timespec_parse_ends(const char *from, const char *to, struct time_span recording,
			struct time_span *span, struct error *error)
{
	if (place_span(&(struct timespec_query){ "--from", from ?: "start", recording,
						 .error = error },
		       &(struct timespec_query){ "--to", to ?: "end", recording, .error = error },
		       span))
		return -1;
	if (span->first_ns > span->last_ns)
		return error_usage(error, "--from %.80s is later than --to %.80s; swap them", from,
				   to);
	return 0;
}

static struct zone zone_of(const char *text)
{
	autofree char *word = text_lower(text);
	struct clock_time time;

	return read_clock(word, &time) ? time.zone : (struct zone){ 0 };
}

int timespec_parse_span(const char *what, const char *text, struct time_span recording,
			struct time_span *span, struct error *error)
{
	const char *dots = strstr(text, "..");

	if (!dots)
		return error_usage(
			error,
			"%s: '%.80s' is not a span; write FROM..TO, like 10:15..10:20 or start..+5m",
			what, text);
	autofree char *before = xstrndup(text, (size_t)(dots - text));
	autofree char *from = text_trim(before);
	autofree char *to = text_trim(dots + (text_starts_with(dots, "...") ? 3 : 2));
	/* "10:15..10:20 UTC" means both in UTC. */
	const struct zone zone = zone_of(to).given ? zone_of(to) : zone_of(from);

	if (place_span(&(struct timespec_query){ what, *from ? from : "start", recording, zone,
						 error },
		       &(struct timespec_query){ what, *to ? to : "end", recording, zone, error },
		       span))
		return -1;
	if (span->first_ns >= span->last_ns)
		return error_usage(
			error,
			"%s: '%.80s' does not end after it starts; put the earlier time first",
			what, text);
	return 0;
}

void format_duration(char text[TIME_SIZE], uint64_t ns)
{
	const double seconds = (double)ns / 1e9;

	if (seconds < 0.9995)
		snprintf(text, TIME_SIZE, "%.3gms", 1000 * seconds);
	else if (seconds < 99.5)
		snprintf(text, TIME_SIZE, "%.3gs", seconds);
	else if (seconds < 99.5 * 60)
		snprintf(text, TIME_SIZE, "%.3gm", seconds / 60);
	else
		snprintf(text, TIME_SIZE, "%.4gh", seconds / 3600);
}

void format_clock(char text[TIME_SIZE], uint64_t time_ns, bool with_date)
{
	const time_t seconds = (time_t)(time_ns / NS_PER_S);
	struct tm parts;

	strftime(text, TIME_SIZE, with_date ? "%F %T" : "%T", localtime_r(&seconds, &parts));
}
