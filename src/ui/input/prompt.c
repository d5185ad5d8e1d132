/* Typing a filter or a time on the bottom line. */
#include <limits.h>
#include <wchar.h>
#include <wctype.h>

#include "base/timespec.h"
#include "ui/folds.h"
#include "ui/input/actions.h"
#include "ui/input/keyboard.h"
#include "ui/refresh.h"

void prompt_open(struct state *state, int prompt)
{
	state->prompt = prompt;
	state->typed[0] = '\0';
	if (prompt == PROMPT_FILTER)
		state_place(state)->filter[0] = '\0';
}

static void append(char *typed, wchar_t character)
{
	const size_t used = strlen(typed);
	mbstate_t conversion = { 0 };

	if (used + MB_LEN_MAX >= TYPED_SIZE)
		return;
	const size_t length = wcrtomb(typed + used, character, &conversion);

	typed[used + (length <= MB_LEN_MAX ? length : 0)] = '\0';
}

static void rub_out(char *typed)
{
	size_t last = 0;

	for (size_t at = 0; typed[at];) {
		const size_t length = mbrlen(typed + at, MB_LEN_MAX, &(mbstate_t){ 0 });

		last = at;
		at += length <= MB_LEN_MAX ? length : 1;
	}
	typed[last] = '\0';
}

static void apply_filter(struct state *state)
{
	struct place *place = state_place(state);

	memcpy(place->filter, state->typed, TYPED_SIZE);
	place->seeks_match = state->typed[0];
	if (!place->seeks_match)
		folds_reveal(state, state_selection(state));
}

static void go_to_time(struct state *state)
{
	struct error error;
	uint64_t time_ns = 0;

	if (timespec_parse("Go to", state->typed, refresh_period(state), &time_ns, &error))
		state_say(state, true, "%s", error.message);
	else
		refresh_seek(state, time_ns);
}

/* Returns whether the key was for editing. */
static bool edit(char *typed, int key)
{
	if (key == FUNCTION_KEY(KEY_BACKSPACE) || key == RUBOUT || key == CONTROL('h'))
		rub_out(typed);
	else if (key == ESCAPE || key == CONTROL('u') || key == CONTROL('w'))
		typed[0] = '\0';
	else if (key > 0 && iswprint((wint_t)key))
		append(typed, key);
	else
		return false;
	return true;
}

bool prompt_take(struct state *state, int key)
{
	const enum prompt prompt = state->prompt;
	const bool entered = key == '\r' || key == '\n' || key == FUNCTION_KEY(KEY_ENTER);

	if (entered || key == ESCAPE)
		state->prompt = PROMPT_NONE;
	if (entered && prompt == PROMPT_TIME && state->typed[0])
		go_to_time(state);
	if (entered || !edit(state->typed, key))
		return entered;
	if (prompt == PROMPT_FILTER)
		apply_filter(state);
	return true;
}
