#include "ui/terminal.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "ui/draw/theme.h"

/* The description of xterm, compiled in, for a host that has none for the user's TERM. */
static const char spare_terminfo[] =
#include "terminfo.inc"
	;

int terminal_open(struct terminal *terminal, bool color, struct error *error)
{
	terminal->input = isatty(STDIN_FILENO) ? stdin : fopen("/dev/tty", "re");
	if (!terminal->input)
		return error_set(error,
				 "there is no terminal to read keys from; use -b for reports");
	/* A shell may export a size that the next resize makes false. */
	unsetenv("LINES");
	unsetenv("COLUMNS");
	terminal->screen = newterm(NULL, stdout, terminal->input);
	if (!terminal->screen) {
		setenv("TERMINFO", spare_terminfo, true);
		terminal->screen = newterm("xterm", stdout, terminal->input);
	}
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
	keyboard_define_keys();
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

void terminal_reset(void)
{
	struct winsize size;

	if (!ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) && size.ws_row && size.ws_col)
		resize_term(size.ws_row, size.ws_col);
	clearok(curscr, true);
}

bool terminal_gone(const struct terminal *terminal)
{
	struct pollfd input = { .fd = fileno(terminal->input) };

	return poll(&input, 1, 0) > 0 || !isatty(input.fd);
}
