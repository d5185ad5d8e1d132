#include "sample/source/source.h"

#include <signal.h>

void source_suspend(struct source *source)
{
	struct sigaction ours;

	if (source->ops->pause)
		source->ops->pause(source, true);
	sigaction(SIGTSTP, &(struct sigaction){ .sa_handler = SIG_DFL }, &ours);
	raise(SIGTSTP);
	sigaction(SIGTSTP, &ours, NULL);
	if (source->ops->pause)
		source->ops->pause(source, false);
}
