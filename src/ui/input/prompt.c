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

static void append_character(char *typed, wchar_t character)
{
	const size_t used = strlen(typed);
	mbstate_t conversion = { 0 };

	if (used + MB_LEN_MAX >= TYPED_SIZE)
		return;
	const size_t length = wcrtomb(typed + used, character, &conversion);

	typed[used + (length <= MB_LEN_MAX ? length : 0)] = '\0';
}

static void erase_character(char *typed)
{
	size_t last = 0;

	for (size_t at = 0; typed[at];) {
		const size_t length = mbrlen(typed + at, MB_LEN_MAX, &(mbstate_t){ 0 });

		last = at;
		at += length <= MB_LEN_MAX ? length : 1;
	}
	typed[last] = '\0';
}

/* Hands a filter that no cgroup passes to a view of the processes. */
static void search_processes(struct state *state)
{
	state_place(state)->filter[0] = '\0';
	memcpy(state_open_view(state, BY_PROCESS, state->query.root)->filter, state->typed,
	       TYPED_SIZE);
}

bool prompt_take(struct state *state, int key)
{
	const bool filter = state->prompt == PROMPT_FILTER;
	struct place *place = state_place(state);
	char *typed = state->typed;
	struct error error;
	uint64_t time_ns = 0;

	if (key == '\r' || key == '\n' || key == FUNCTION_KEY(KEY_ENTER)) {
		state->prompt = PROMPT_NONE;
		if (filter && state->table.unmatched)
			search_processes(state);
		if (filter || !*typed)
			return true;
		if (timespec_parse("Go to", typed, refresh_period(state), &time_ns, &error))
			state_say(state, true, "%s", error.message);
		else
			refresh_seek(state, time_ns);
		return true;
	}
	if (key == FUNCTION_KEY(KEY_BACKSPACE) || key == RUBOUT || key == CONTROL('h'))
		erase_character(typed);
	else if (key == ESCAPE || key == CONTROL('u') || key == CONTROL('w'))
		typed[0] = '\0';
	else if (key > 0 && iswprint((wint_t)key))
		append_character(typed, key);
	else
		return false;
	if (key == ESCAPE)
		state->prompt = PROMPT_NONE;
	if (filter) {
		memcpy(place->filter, typed, TYPED_SIZE);
		place->seeks_match = *typed;
		if (!*typed)
			folds_reveal(state, state_selection(state));
	}
	return true;
}
