/* `cgperf doctor`: what this host can measure, why not the rest, and the remedy. */
#include "cli/doctor/doctor.h"

#include "cli/commands/commands.h"
#include "cli/output/output.h"

int command_doctor(const struct options *options, struct error *error)
{
	struct findings findings = { .stream = stdout };

	if (doctor_check_options(&options->live, error))
		return -1;
	doctor_host(&findings);
	const bool starts = doctor_measures(&findings, &options->live);

	doctor_pressure(&findings);
	doctor_collector(&findings, options);
	doctor_counters(&findings, &options->live);
	if (options->selftest)
		doctor_selftest(&findings, &options->live);
	if (output_check(stdout, "standard output", error))
		return -1;
	if (findings.failures)
		return error_set(error,
				 "the selftest failed; do not rely on the figures marked FAILED");
	return starts ? 0
		      : error_set(error,
				  "nothing can be measured as asked; the remedy is under Backends");
}
