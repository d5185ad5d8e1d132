#include "backend/profile/runtimes.h"

#include <fnmatch.h>

#include "base/text.h"

enum {
	/* A few frames lack names even with a map, in code that is newer than its last reading. */
	UNNAMED_LEAST = 3,
	UNNAMED_LEAST_PERCENT = 10,
};

static const struct {
	const char *name, *files;
	const char *before_pid,
		*after_pid; /* the remedy; without the second, it names no process */
} runtimes[RUNTIME_COUNT] = {
	[RUNTIME_JAVA] = { "Java methods", "libjvm.so", "run `jcmd ", " Compiler.perfmap`" },
	[RUNTIME_NODE] = { "JavaScript functions", "@(node|nodejs|libnode.so*)",
			   "start Node with `--perf-basic-prof`", NULL },
	[RUNTIME_PYTHON] = { "Python functions", "?(lib)python3.@(1[2-9]|[2-9][0-9])*",
			     "start Python with `-X perf`", NULL },
	[RUNTIME_DOTNET] = { ".NET methods", "libcoreclr.so",
			     "start .NET with `DOTNET_PerfMapEnabled=1`", NULL },
};

enum runtime runtime_of_file(const char *path)
{
	for (enum runtime runtime = RUNTIME_NONE + 1; runtime < RUNTIME_COUNT; runtime++)
		if (fnmatch(runtimes[runtime].files, basename(path), FNM_EXTMATCH) == 0)
			return runtime;
	return RUNTIME_NONE;
}

bool runtime_is_evaluator(const struct stack_frame *frame, uint64_t time_ns)
{
	return stack_frame_runtime(frame) == RUNTIME_PYTHON &&
	       text_starts_with(stack_frame_function(frame, time_ns) ?: "",
				"_PyEval_EvalFrameDefault");
}

void runtime_counts_add(struct runtime_counts *counts, const struct stack_frame *frames,
			size_t depth, uint32_t pid, uint64_t time_ns)
{
	/* The innermost frame of the runtime's own language decides. */
	for (size_t at = 0; at < depth; at++) {
		const enum runtime runtime = stack_frame_runtime(&frames[at]);
		bool named;

		if (runtime != RUNTIME_PYTHON && stack_frame_is_jit(&frames[at]))
			named = stack_frame_function(&frames[at], time_ns);
		else if (at + 1 < depth && runtime_is_evaluator(&frames[at], time_ns))
			named = stack_frame_is_jit(&frames[at + 1]);
		else
			continue;
		counts->of[runtime].named += named;
		counts->of[runtime].unnamed += !named;
		if (!named)
			counts->of[runtime].pid = pid;
		return;
	}
}

void runtime_counts_warn(struct runtime_counts *counts, struct sample *sample)
{
	autofree char *message = NULL;

	for (enum runtime runtime = RUNTIME_NONE + 1; runtime < RUNTIME_COUNT; runtime++) {
		const uint64_t unnamed = counts->of[runtime].unnamed;
		const uint64_t all = unnamed + counts->of[runtime].named;

		if (unnamed < UNNAMED_LEAST || 100 * unnamed < UNNAMED_LEAST_PERCENT * all)
			continue;
		autofree char *earlier = message;
		autofree char *rest = runtimes[runtime].after_pid
					      ? xasprintf("%u%s", counts->of[runtime].pid,
							  runtimes[runtime].after_pid)
					      : NULL;

		message =
			xasprintf("%s%s%s have no names; %s%s", earlier ?: "", earlier ? ". " : "",
				  runtimes[runtime].name, runtimes[runtime].before_pid, rest ?: "");
	}
	if (message)
		sample_warn(sample, "no_jit_names", "%s", message);
	*counts = (struct runtime_counts){ 0 };
}
