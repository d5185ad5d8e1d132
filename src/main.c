/* cgperf: top for the CPU's counters, by cgroup. */
#include <locale.h>
#include <malloc.h>
#include <signal.h>

#include "backend/descriptors.h"
#include "cli/commands/commands.h"
#include "cli/options/help.h"
#include "cli/output/output.h"
#include "cli/remote/relay.h"
#include "cli/remote/ssh.h"

enum {
	LARGE_BLOCK = 512 << 10,
	/* Beside the standard three. With fewer, libraries fail and blame something else. */
	DESCRIPTORS_TO_START = 29,
};

static int print_information(const struct options *options, struct error *error)
{
	if (options->help)
		help_print(stdout, options->command, options->display.all);
	else if (options->version)
		puts("cgperf " CGPERF_VERSION);
	else
		help_list_columns(stdout);
	return output_check(stdout, "standard output", error);
}

static int run_command(struct options *options, struct error *error)
{
	autofree char *holder = NULL;

	if (options->help || options->version || options->list_columns)
		return print_information(options, error);
	if (descriptors_require(DESCRIPTORS_TO_START, error))
		return error_set(error, "cannot start: %s", error->message);
	if (options->ssh && !options->relay)
		return ssh_run(options, error);
	if (options->relay && relay_join(options, error))
		return -1;
	if (options->pid) {
		holder = live_cgroup_of(&options->live, (uint32_t)options->pid, error);
		if (!holder)
			return -1;
		options->live.cgroup = options->display.cgroup = holder;
	}
	return commands[options->command].run(options, error);
}

/*
 * A blocked signal would never be handled, and with SIGCHLD ignored the kernel discards a child's
 * status. Others that are ignored stay so: that is how nohup and a shell's `&` work.
 */
static void reset_inherited_signals(void)
{
	sigset_t none;

	signal(SIGCHLD, SIG_DFL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
}

int main(int argc, char **argv)
{
	struct options options;
	struct error error = { 0 };

	/* Numbers and dates are written the same everywhere. */
	setlocale(LC_CTYPE, "");
	/* Left to itself, glibc raises this after loading BTF, and then keeps such blocks for good.
	 */
	mallopt(M_MMAP_THRESHOLD, LARGE_BLOCK);
	reset_inherited_signals();
	/* A closed pipe and a file that is too large fail like any write, so that we clean up. */
	const sighandler_t inherited_sigpipe = signal(SIGPIPE, SIG_IGN);

	signal(SIGXFSZ, SIG_IGN);
	if (argc == 3 && !strcmp(argv[1], RELAY_OPTION))
		return relay_run(argv[2], &error) ? error_print(&error) : STATUS_DONE;
	int status = options_parse(&options, argc, argv, &error) ?: run_command(&options, &error);

	/* This ends us silently, like any filter, unless our parent had the signal ignored. */
	if (status < 0 && error.pipe_closed) {
		signal(SIGPIPE, inherited_sigpipe);
		raise(SIGPIPE);
	}
	if (status < 0) {
		status = error_print(&error);
		/* Our own failure must not pass for a status of the command's. */
		if (options.child && status == STATUS_FAILED)
			status = STATUS_FAILED_BESIDE_COMMAND;
	}
	options_clear(&options);
	return status;
}
