/* A live source that is read in step with its caller. */
#include <event2/event.h>
#include <sched.h>
#include <sys/param.h>

#include "cli/doctor/doctor.h"
#include "cli/live/open.h"

static void on_sample(struct driver *driver, const struct sample *sample,
		      enum sample_role role UNUSED)
{
	struct trial *trial = container_of(driver, struct trial, driver);

	driver->demand.detail_root = sample_described_root(sample) ?: driver->demand.detail_root;
	sample_clear(&trial->sample);
	sample_add(&trial->sample, sample);
	event_base_loopbreak(driver->loop);
}

static void on_end(struct driver *driver, const struct error *error UNUSED)
{
	event_base_loopbreak(driver->loop);
}

void trial_next(struct trial *trial, uint32_t details)
{
	trial->driver.demand.details = details;
	driver_send_demand(&trial->driver);
	driver_request(&trial->driver);
	event_base_dispatch(trial->driver.loop);
}

int trial_open(struct trial *trial, const struct live_options *options, uint32_t details,
	       struct error *error)
{
	static const struct driver_ops ops = { .sample = on_sample, .end = on_end };
	struct event_base *loop = open_event_loop(error);

	*trial = (struct trial){ .driver = { .ops = &ops,
					     .source = loop ? live_open(options, error) : NULL,
					     .loop = loop } };
	if (!trial->driver.source)
		return -1;
	driver_start(&trial->driver);
	event_base_dispatch(loop);
	trial_next(trial, details);
	return 0;
}

void trial_close(struct trial *trial)
{
	struct driver *driver = &trial->driver;

	if (driver->source)
		driver->source->ops->free(driver->source);
	driver_clear(driver);
	if (driver->loop)
		event_base_free(driver->loop);
	sample_clear(&trial->sample);
}

bool trial_pin(const cpu_list *chosen)
{
	cpu_set_t set[CPU_LIMIT / CPU_SETSIZE];

	for (size_t i = 0; i < MAX(chosen->len, 1); i++) {
		CPU_ZERO_S(sizeof(set), set);
		CPU_SET_S(chosen->len ? chosen->at[i] : (uint32_t)sched_getcpu(), sizeof(set), set);
		if (!sched_setaffinity(0, sizeof(set), set))
			return true;
	}
	return false;
}
