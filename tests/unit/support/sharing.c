#include "sharing.h"

#include <event2/event.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "sample/source/demand.h"
#include "scratch.h"

#include <cmocka.h>

struct fake {
	struct source source;
	struct sink *sink;
	struct event *event;
	struct env *env;
	struct demand wanted, running, next;
	uint64_t time_ns, next_id;
	int owed;
	bool ready;
};

static struct {
	struct host_state *state;
	struct event_base *loop;
	VEC(pid_t) children;
	VEC(struct consumer *) consumers;
	VEC(struct env *) wishes;
} test;

static const struct change cgroups[] = {
	{ CHANGE_PUT, HOST_ROOT, 0, "", NULL },
	{ CHANGE_PUT, HOST_SHOP, HOST_ROOT, "shop", NULL },
	{ CHANGE_PUT, HOST_WEB, HOST_SHOP, "web", NULL },
	{ CHANGE_PUT, HOST_DB, HOST_SHOP, "db", NULL },
	{ CHANGE_PUT, HOST_SECRET, HOST_ROOT, "secret", NULL },
};

static struct env *new_env(const char *events)
{
	struct env *env = env_new();

	for (const char *letter = events; *letter; letter++) {
		const char name[] = { *letter, '\0' };

		env_add_event(env, name, name, name);
	}
	vec_add(&env->cpus)->id = 0;
	vec_add(&env->cpus)->id = 1;
	return env;
}

static struct env *host_env(bool files)
{
	struct env *env = new_env("abc");

	env->host = xstrdup("synthetic");
	env->boot_id = xstrdup("boot");
	env->kernel = xstrdup("");
	env->cpu_model = xstrdup("");
	env->backend = xstrdup(files ? "files" : "bpf");
	env->hierarchy = xstrdup("unified");
	env->mount = xstrdup("mount");
	return env;
}

static struct account account_of(uint64_t id)
{
	return (struct account){ .cgroup = id,
				 .counts = { .cpu_ns = id * 1000,
					     .counted_ns = id * 1000,
					     .events = { id, 10 * id, 100 * id },
					     .missing = id == HOST_DB ? 1 << 1 : 0 } };
}

static bool is_below(uint64_t id, uint64_t root)
{
	while (id && id != root)
		id = cgroups[id - 1].parent;
	return id == root;
}

static void add_details(const struct demand *demand, uint64_t id, struct sample *sample)
{
	vec_push(&sample->waits, ((struct wait){ id, HOST_WEB, 7, 1 }));
	vec_push(&sample->waits, ((struct wait){ id, HOST_SECRET, 11, 1 }));
	if (!is_below(id, demand->detail_root))
		return;
	vec_push(&sample->cpus, account_of(id));
	vec_push(&sample->threads, account_of(id));
	vec_push(&sample->stacks,
		 ((struct stack){ id, xstrdup("comm\nschedule\t[kernel]"), 1, 0, 0 }));
}

static void add_stat_values(uint64_t id, uint32_t stats, struct sample *sample)
{
	for (enum cgroup_stat_id stat = 0; stat < STAT_COUNT; stat++)
		if (stats & STAT_BIT(stat))
			vec_push(&sample->stat_values, ((struct stat_value){ id, stat, 3, 0 }));
}

static void measure(const struct demand *details, const struct demand *stats, struct sample *sample)
{
	sample->interval_ns = NS_PER_S;
	sample->idle.cpu_ns = sample->unattributed.cpu_ns = 5;
	sample->steal_ns = sample->cost_ns = sample->lost_changes = 5;
	sample->details = details->details;
	sample->detail_root = details->detail_root;
	sample->stack_event = xstrdup(details->stack_event ?: "best");
	for (uint64_t id = HOST_ROOT; id <= HOST_SECRET; id++) {
		vec_push(&sample->cgroups, account_of(id));
		add_details(details, id, sample);
	}
	vec_each(id, &stats->stat_cgroups)
		add_stat_values(*id, stats->stats, sample);
	sample_warn(sample, "host_wide", "/secret is busy");
	sample_keep_details(sample, sample->details);
}

static void describe(struct sample *sample)
{
	for (size_t i = 0; i < ARRAY_SIZE(cgroups); i++)
		sample_change(sample, &cgroups[i]);
}

void host_sample(const struct demand *demand, struct sample *sample)
{
	sample->env = host_env(false);
	describe(sample);
	measure(demand, demand, sample);
	sample_normalize(sample);
}

static void churn(struct fake *fake, struct sample *sample)
{
	for (int i = 0; i < test.state->churn; i++) {
		const uint64_t id = fake->next_id++;

		sample_change(sample, &(struct change){ CHANGE_PUT, id, HOST_ROOT, "job", NULL });
		sample_change(sample, &(struct change){ CHANGE_REMOVE, .id = id });
		vec_push(&sample->cgroups, account_of(id));
	}
}

static void fake_yield(evutil_socket_t fd, short what, void *pointer)
{
	struct fake *fake = pointer;
	struct sample sample = { .env = env_ref(fake->env), .cpu_count = 2 };
	const bool background = !fake->ready;

	(void)fd, (void)what;
	if (background) {
		describe(&sample);
	} else {
		measure(&fake->running, &fake->wanted, &sample);
		churn(fake, &sample);
		demand_copy_details(&fake->running, &fake->next);
		fake->owed--;
	}
	sample.time_ns = fake->time_ns += sample.interval_ns;
	sample_normalize(&sample);
	fake->ready = true;
	fake->sink->sample(fake->sink, &sample);
	sample_clear(&sample);
	if (background)
		fake->sink->ready(fake->sink);
	if (fake->owed)
		event_active(fake->event, 0, 0);
}

static void fake_start(struct source *source, struct event_base *loop, struct sink *sink)
{
	struct fake *fake = container_of(source, struct fake, source);

	fake->sink = sink;
	fake->event = event_new(loop, -1, 0, fake_yield, fake);
	event_active(fake->event, 0, 0);
}

static void fake_request(struct source *source)
{
	struct fake *fake = container_of(source, struct fake, source);

	demand_copy_details(&fake->next, &fake->wanted);
	fake->owed++;
	event_active(fake->event, 0, 0);
}

static void fake_demand(struct source *source, const struct demand *demand)
{
	demand_copy(&container_of(source, struct fake, source)->wanted, demand);
	test.state->details = demand->details;
	test.state->detail_root = demand->detail_root;
}

struct fake_reader {
	struct stat_reader reader;
	struct demand wanted;
	size_t read;
};

static void reader_demand(struct stat_reader *reader, const struct demand *demand)
{
	struct fake_reader *fake = container_of(reader, struct fake_reader, reader);

	demand_copy(&fake->wanted, demand);
	fake->read = 0;
}

static bool reader_start_flows(struct stat_reader *reader, uint64_t until_ns)
{
	(void)reader, (void)until_ns;
	return true;
}

static bool reader_read(struct stat_reader *reader, struct sample *sample, uint64_t until_ns)
{
	struct fake_reader *fake = container_of(reader, struct fake_reader, reader);
	const id_list *ids = &fake->wanted.stat_cgroups;

	(void)until_ns;
	for (int i = 0; i < 100 && fake->read < ids->len; i++) {
		if (ids->at[fake->read] == test.state->stuck_cgroup)
			break;
		add_stat_values(ids->at[fake->read++], fake->wanted.stats, sample);
		test.state->cgroups_read++;
	}
	return fake->read == ids->len;
}

static void reader_free(struct stat_reader *reader)
{
	struct fake_reader *fake = container_of(reader, struct fake_reader, reader);

	demand_clear(&fake->wanted);
	free(fake);
}

static struct stat_reader *fake_open_stats(struct source *source)
{
	struct fake_reader *fake = xcalloc(1, sizeof(*fake));

	(void)source;
	fake->reader =
		(struct stat_reader){ reader_demand, reader_start_flows, reader_read, reader_free };
	return &fake->reader;
}

static void fake_free(struct source *source)
{
	struct fake *fake = container_of(source, struct fake, source);

	if (fake->event)
		event_free(fake->event);
	env_unref(fake->env);
	demand_clear(&fake->wanted);
	demand_clear(&fake->running);
	demand_clear(&fake->next);
	free(fake);
	test.state->open--;
}

static struct source *fake_open(void *context, struct error *error)
{
	static const struct source_ops ops = { .start = fake_start,
					       .request = fake_request,
					       .demand = fake_demand,
					       .open_stats = fake_open_stats,
					       .free = fake_free };
	struct fake *fake = xcalloc(1, sizeof(*fake));

	(void)context, (void)error;
	fake->source.ops = &ops;
	fake->env = host_env(test.state->files);
	fake->time_ns = 1000 * NS_PER_S;
	fake->next_id = 100;
	test.state->open++;
	return &fake->source;
}

int host_enter(void **state)
{
	memset(&test, 0, sizeof(test));
	test.state = mmap(NULL, sizeof(*test.state), PROT_READ | PROT_WRITE,
			  MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	test.loop = event_base_new();
	return scratch_enter(state);
}

int host_leave(void **state)
{
	vec_each(consumer, &test.consumers) {
		consumer_close(*consumer);
		tree_clear(&(*consumer)->tree);
		sample_clear(&(*consumer)->last);
		sample_clear(&(*consumer)->background);
		free(*consumer);
	}
	vec_each(child, &test.children)
		if (*child)
			host_kill(*child);
	vec_each(wanted_env, &test.wishes)
		env_unref(*wanted_env);
	vec_free(&test.consumers);
	vec_free(&test.children);
	vec_free(&test.wishes);
	event_base_free(test.loop);
	munmap(test.state, sizeof(*test.state));
	return scratch_leave(state);
}

struct host_state *host_state(void)
{
	return test.state;
}

struct share_options host_options(const char *events)
{
	vec_push(&test.wishes, new_env(events));
	return (struct share_options){ .socket = HOST_SOCKET,
				       .offer = true,
				       .wanted_env = *vec_last(&test.wishes),
				       .open_local = fake_open };
}

void host_run(int milliseconds)
{
	const struct timeval wait = clock_timeval(milliseconds * NS_PER_MS);

	event_base_loopexit(test.loop, &wait);
	event_base_dispatch(test.loop);
}

static void be_collector(int intervals, int ready)
{
	const struct share_options options = host_options("abc");

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	setenv("CMOCKA_TEST_ABORT", "1", 1);
	test.loop = event_base_new();
	struct consumer *own = consumer_open(&options);

	for (int i = 0; i < intervals; i++)
		consumer_next(own);
	if (write(ready, "", 1) == 1)
		event_base_dispatch(test.loop);
	_exit(1);
}

pid_t host_spawn_collector(int intervals)
{
	int ready[2];
	char byte;

	assert_int_equal(pipe(ready), 0);
	const pid_t child = fork();

	if (!child)
		be_collector(intervals, ready[1]);
	vec_push(&test.children, child);
	close(ready[1]);
	assert_int_equal(read(ready[0], &byte, 1), 1);
	close(ready[0]);
	return child;
}

void host_kill(pid_t child)
{
	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
	test.state->open--;
	vec_each(entry, &test.children)
		if (*entry == child)
			*entry = 0;
}

static void on_sample(struct sink *sink, const struct sample *sample)
{
	struct consumer *consumer = container_of(sink, struct consumer, sink);

	tree_apply(&consumer->tree, sample, 1);
	sample_clear(&consumer->last);
	sample_add(&consumer->last, sample);
	consumer->samples++;
	if (!consumer->ready) {
		sample_add(&consumer->background, sample);
		consumer->background_samples++;
	}
}

static void on_ready(struct sink *sink)
{
	container_of(sink, struct consumer, sink)->ready = true;
}

static void on_end(struct sink *sink, const struct error *error)
{
	container_of(sink, struct consumer, sink)->ended = true;
	container_of(sink, struct consumer, sink)->error = *error;
}

struct consumer *consumer_open(const struct share_options *options)
{
	struct consumer *consumer = xcalloc(1, sizeof(*consumer));

	vec_push(&test.consumers, consumer);
	consumer->sink = (struct sink){ on_sample, on_ready, on_end };
	consumer->source = share_open(options, &consumer->error);
	consumer->ended = !consumer->source;
	if (consumer->source)
		consumer->source->ops->start(consumer->source, test.loop, &consumer->sink);
	while (!consumer->ready && !consumer->ended)
		assert_int_equal(event_base_loop(test.loop, EVLOOP_ONCE), 0);
	return consumer;
}

void consumer_close(struct consumer *consumer)
{
	if (consumer->source)
		consumer->source->ops->free(consumer->source);
	consumer->source = NULL;
}

void consumer_demand(struct consumer *consumer, const struct demand *demand)
{
	consumer->source->ops->demand(consumer->source, demand);
}

const struct sample *consumer_next(struct consumer *consumer)
{
	const int before = consumer->samples;

	consumer->source->ops->request(consumer->source);
	while (consumer->samples == before && !consumer->ended)
		assert_int_equal(event_base_loop(test.loop, EVLOOP_ONCE), 0);
	assert_int_equal(consumer->samples, before + 1);
	return &consumer->last;
}

const char *host_warning(const struct sample *sample, const char *code)
{
	vec_each(warning, &sample->warnings)
		if (!strcmp(warning->code, code))
			return warning->message;
	return NULL;
}
