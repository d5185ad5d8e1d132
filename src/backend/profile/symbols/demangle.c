#include "backend/profile/symbols/demangle.h"

/* Debian has libiberty's headers in a folder, and Fedora does not. */
#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h>
#endif
/* libiberty has one of its own. */
#undef ARRAY_SIZE
#include <setjmp.h>
#include <sys/param.h>

#include "backend/profile/helper.h"
#include "backend/profile/symbols/symtab.h"

enum {
	ABANDONED_LIMIT = 16 /* after so many, the remaining names stay mangled */
};

enum escape {
	ESCAPE_NONE,
	ESCAPE_TOO_LONG,
	ESCAPE_TOO_SLOW,
};

/* A name takes microseconds, and is abandoned if two ticks find it under way. */
enum progress {
	PROGRESS_IDLE,
	PROGRESS_STARTED,
	PROGRESS_TICKED,
};

/* libiberty cannot be told to stop. Its callback interface uses only the stack, so we jump out. */
struct demangler {
	sigjmp_buf escape;
	volatile sig_atomic_t progress;
	struct helper_ticker ticker;
	uint32_t abandoned;
	size_t length;
	char text[SYMBOL_NAME_LIMIT + 1];
};

static void on_tick(int number, siginfo_t *info, void *context)
{
	(void)number;
	(void)context;
	if (info->si_code != SI_TIMER)
		return;
	struct demangler *demangler = info->si_value.sival_ptr;

	if (demangler->progress == PROGRESS_TICKED)
		siglongjmp(demangler->escape, ESCAPE_TOO_SLOW);
	if (demangler->progress == PROGRESS_STARTED)
		demangler->progress = PROGRESS_TICKED;
}

struct demangler *demangler_new(void)
{
	struct demangler *demangler = xcalloc(1, sizeof(*demangler));

	helper_start_ticker(&demangler->ticker, on_tick, demangler);
	return demangler;
}

void demangler_free(struct demangler *demangler)
{
	helper_stop_ticker(&demangler->ticker);
	free(demangler);
}

static void append_text(const char *text, size_t length, void *context)
{
	struct demangler *demangler = context;
	const size_t kept = MIN(length, SYMBOL_NAME_LIMIT - demangler->length);

	memcpy(demangler->text + demangler->length, text, kept);
	demangler->length += kept;
	if (kept < length)
		siglongjmp(demangler->escape, ESCAPE_TOO_LONG);
}

/* Rust's older scheme is also valid C++, so it goes first. */
static bool try_schemes(struct demangler *demangler, const char *name)
{
	demangler->length = 0;
	if (rust_demangle_callback(name, DMGL_NO_OPTS, append_text, demangler))
		return true;
	demangler->length = 0;
	return cplus_demangle_v3_callback(name, DMGL_NO_OPTS, append_text, demangler);
}

static bool demangle_within_limits(struct demangler *demangler, const char *name)
{
	switch (sigsetjmp(demangler->escape, 0)) {
	case ESCAPE_NONE:
		demangler->progress = PROGRESS_STARTED;
		return try_schemes(demangler, name);
	case ESCAPE_TOO_LONG:
		return true;
	default:
		demangler->abandoned++;
		return false;
	}
}

const char *demangler_name(struct demangler *demangler, const char *name)
{
	const bool demangled =
		demangler->abandoned < ABANDONED_LIMIT && demangle_within_limits(demangler, name);

	demangler->progress = PROGRESS_IDLE;
	demangler->text[demangler->length] = '\0';
	return demangled ? demangler->text : name;
}
