#include "ui/terminal.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/alloc.h"
#include "ui/theme.h"

/* Long enough for the bytes of one key to come in separate packets. */
enum {
	ESCAPE_DELAY_MS = 60
};

/* The description of xterm, compiled in, for a host that has none for the user's TERM. */
static const char spare_terminfo[] =
#include "terminfo.inc"
	;

static SCREEN *open_screen(FILE *input)
{
	SCREEN *screen = newterm(NULL, stdout, input);

	if (screen)
		return screen;
	setenv("TERMINFO", spare_terminfo, true);
	return newterm("xterm", stdout, input);
}

/* Over ssh and in multiplexers, TERM often describes another terminal's keys. */
static void accept_common_keys(void)
{
	static const struct {
		const char *sequence;
		int key;
	} keys[] = {
		{ "\033[A", KEY_UP },	{ "\033[B", KEY_DOWN },	  { "\033[C", KEY_RIGHT },
		{ "\033[D", KEY_LEFT }, { "\033[H", KEY_HOME },	  { "\033[F", KEY_END },
		{ "\033OH", KEY_HOME }, { "\033OF", KEY_END },	  { "\033[1~", KEY_HOME },
		{ "\033[4~", KEY_END }, { "\033[5~", KEY_PPAGE }, { "\033[6~", KEY_NPAGE },
		{ "\033[Z", KEY_BTAB }, { "\033OP", KEY_F(1) },	  { "\033[21~", KEY_F(10) },
	};

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		if (!key_defined(keys[i].sequence))
			define_key(keys[i].sequence, keys[i].key);
}

int terminal_open(struct terminal *terminal, bool color, struct error *error)
{
	terminal->input = isatty(STDIN_FILENO) ? stdin : fopen("/dev/tty", "re");
	if (!terminal->input)
		return error_set(error,
				 "there is no terminal to read keys from; use -b for reports");
	/* A shell may export a size that the next resize makes false. */
	unsetenv("LINES");
	unsetenv("COLUMNS");
	terminal->screen = open_screen(terminal->input);
	if (!terminal->screen)
		return error_set(
			error, "cannot drive this terminal; set TERM=xterm, or use -b for reports");
	if (!tigetstr("cup"))
		return error_set(
			error,
			"TERM=%s cannot move the cursor; set TERM=xterm, or use -b for reports",
			termname());
	cbreak();
	noecho();
	nonl();
	keypad(stdscr, true);
	nodelay(stdscr, true);
	idlok(stdscr, true);
	typeahead(-1);
	curs_set(0);
	set_escdelay(ESCAPE_DELAY_MS);
	accept_common_keys();
	mouseinterval(0);
	mousemask(BUTTON1_PRESSED | BUTTON1_RELEASED | BUTTON4_PRESSED | BUTTON5_PRESSED, NULL);
	theme_start(color);
	return 0;
}

void terminal_close(struct terminal *terminal)
{
	if (terminal->screen) {
		endwin();
		delscreen(terminal->screen);
	}
	if (terminal->input && terminal->input != stdin)
		fclose(terminal->input);
}

void terminal_leave(void)
{
	endwin();
}

void terminal_reset(void)
{
	struct winsize size;

	if (!ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) && size.ws_row && size.ws_col)
		resize_term(size.ws_row, size.ws_col);
	clearok(curscr, true);
}

int terminal_key(void)
{
	wint_t key = 0;
	const int kind = get_wch(&key);

	if (kind == ERR)
		return NO_KEY;
	return kind == KEY_CODE_YES ? FUNCTION_KEY((int)key) : (int)key;
}

bool terminal_gone(const struct terminal *terminal)
{
	struct pollfd input = { .fd = fileno(terminal->input) };

	return poll(&input, 1, 0) > 0 || !isatty(input.fd);
}
