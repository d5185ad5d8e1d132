#include "ui/input/keyboard.h"

#include <assert.h>

#include "base/alloc.h"
#include "base/clock.h"

/* Long enough for the bytes of one key to come in separate packets. */
enum {
	ESCAPE_DELAY_MS = 60
};

/* After this pause, a sequence that was cut short no longer swallows what is typed. */
#define SEQUENCE_TIMEOUT_NS (500 * NS_PER_MS)

/*
 * Over ssh and in multiplexers, TERM often describes another terminal's keys. Curses also puts the
 * keypad in a mode where it sends sequences, which few descriptions have as what is on the keys.
 */
static const struct {
	const char *sequence;
	int key;
} common_keys[] = {
	{ "\033[A", KEY_UP },	  { "\033[B", KEY_DOWN },    { "\033[C", KEY_RIGHT },
	{ "\033[D", KEY_LEFT },	  { "\033OA", KEY_UP },	     { "\033OB", KEY_DOWN },
	{ "\033OC", KEY_RIGHT },  { "\033OD", KEY_LEFT },    { "\033[H", KEY_HOME },
	{ "\033[F", KEY_END },	  { "\033OH", KEY_HOME },    { "\033OF", KEY_END },
	{ "\033[1~", KEY_HOME },  { "\033[4~", KEY_END },    { "\033[5~", KEY_PPAGE },
	{ "\033[6~", KEY_NPAGE }, { "\033[Z", KEY_BTAB },    { "\033OP", KEY_F(1) },
	{ "\033OM", KEY_ENTER },  { "\033[21~", KEY_F(10) }, { "\033OX", '=' },
	{ "\033Oj", '*' },	  { "\033Ok", '+' },	     { "\033Ol", ',' },
	{ "\033Om", '-' },	  { "\033On", '.' },	     { "\033Oo", '/' },
	{ "\033Op", '0' },	  { "\033Oq", '1' },	     { "\033Or", '2' },
	{ "\033Os", '3' },	  { "\033Ot", '4' },	     { "\033Ou", '5' },
	{ "\033Ov", '6' },	  { "\033Ow", '7' },	     { "\033Ox", '8' },
	{ "\033Oy", '9' },
};

void keyboard_define_keys(void)
{
	set_escdelay(ESCAPE_DELAY_MS);
	for (size_t i = 0; i < ARRAY_SIZE(common_keys); i++) {
		/* A sequence must lose its meaning before it can be given another. */
		define_key(common_keys[i].sequence, 0);
		define_key(common_keys[i].sequence, common_keys[i].key);
	}
}

static int read_key(struct keyboard *keyboard)
{
	const int held = keyboard->held;
	wint_t key = 0;

	keyboard->held = NO_KEY;
	if (held != NO_KEY)
		return held;
	const int kind = get_wch(&key);

	if (kind == ERR)
		return NO_KEY;
	return kind == KEY_CODE_YES ? FUNCTION_KEY((int)key) : (int)key;
}

/* The forms are those of ECMA-48. */
static enum sequence_part expect_after_escape(int key)
{
	if (key == '[')
		return SEQUENCE_FIRST_PARAMETER;
	if (key == 'O')
		return SEQUENCE_PARAMETERS;
	return key == 'P' || key == ']' || key == '^' || key == '_' ? SEQUENCE_STRING
								    : SEQUENCE_NONE;
}

static enum sequence_part expect_after(enum sequence_part part, int key)
{
	switch (part) {
	case SEQUENCE_FIRST_PARAMETER:
		/* The Linux console's F1 to F5, and a mouse that curses did not ask for. */
		if (key == '[')
			return SEQUENCE_LAST_BYTE;
		if (key == 'M')
			return SEQUENCE_MOUSE_BUTTON;
		return key < '@' ? SEQUENCE_PARAMETERS : SEQUENCE_NONE;
	case SEQUENCE_PARAMETERS:
		return key < '@' ? SEQUENCE_PARAMETERS : SEQUENCE_NONE;
	case SEQUENCE_STRING:
		/* Its other ending is Esc and a backslash, which is a sequence of its own. */
		return key == '\a' ? SEQUENCE_NONE : SEQUENCE_STRING;
	case SEQUENCE_MOUSE_BUTTON:
		return SEQUENCE_MOUSE_COLUMN;
	case SEQUENCE_MOUSE_COLUMN:
		return SEQUENCE_LAST_BYTE;
	default:
		return SEQUENCE_NONE;
	}
}

int keyboard_read(struct keyboard *keyboard)
{
	if (clock_ns(CLOCK_MONOTONIC) - keyboard->skipped_ns > SEQUENCE_TIMEOUT_NS)
		keyboard->expected = SEQUENCE_NONE;
	for (int key; (key = read_key(keyboard)) != NO_KEY;) {
		if (key == ESCAPE) {
			const int next = read_key(keyboard);

			/* Curses has already waited for the byte after an Esc. */
			if (next == NO_KEY || next == ESCAPE || next == FUNCTION_KEY(KEY_MOUSE) ||
			    next == FUNCTION_KEY(KEY_RESIZE)) {
				keyboard->held = next;
				keyboard->expected = SEQUENCE_NONE;
				return ESCAPE;
			}
			keyboard->expected = expect_after_escape(next);
		} else if (keyboard->expected != SEQUENCE_NONE && key > 0) {
			keyboard->expected = expect_after(keyboard->expected, key);
		} else {
			return key;
		}
		keyboard->skipped_ns = clock_ns(CLOCK_MONOTONIC);
	}
	return NO_KEY;
}

struct key_name keyboard_name(int key)
{
	static const struct {
		int key;
		struct key_name name;
	} names[] = {
		{ -KEY_UP, { "Up" } },
		{ -KEY_DOWN, { "Down" } },
		{ -KEY_LEFT, { "Left" } },
		{ -KEY_RIGHT, { "Right" } },
		{ -KEY_PPAGE, { "PgUp" } },
		{ -KEY_NPAGE, { "PgDn" } },
		{ -KEY_HOME, { "Home" } },
		{ -KEY_END, { "End" } },
		{ -KEY_ENTER, { "Enter" } },
		{ '\r', { "Enter" } },
		{ '\n', { "Enter" } },
		{ ESCAPE, { "Esc" } },
		{ -KEY_BACKSPACE, { "Backspace" } },
		{ RUBOUT, { "Backspace" } },
		{ '\t', { "Tab" } },
		{ -KEY_BTAB, { "Shift-Tab" } },
		{ -KEY_F(1), { "F1" } },
		{ -KEY_F(10), { "F10" } },
		{ ' ', { "Space" } },
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (names[i].key == key)
			return names[i].name;
	assert(key > 0 && key < RUBOUT);
	if (key < ' ')
		return (struct key_name){ { '^', (char)(key + '@') } };
	return (struct key_name){ { (char)key } };
}
