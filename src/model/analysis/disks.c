/*
 * What is behind a wait for I/O: an io.max that it is at, or whoever else loads its device. The
 * kernel does not say whose request was in the way, so blame is apportioned by load.
 */
#include <math.h>

#include "model/analysis/cause.h"

/* A request is taken to cost a device as much as moving this many bytes. */
#define REQUEST_BYTES 65536.0
/* Of a limit, on average. Bursts are held back well before the average reaches it. */
#define AT_LIMIT 0.6
#define THROTTLE_SLICES 10.0 /* in a second */
/* Of the load: for the culprit on a device, and for a device among the victim's. */
#define LEAST_CULPRIT 0.5
#define LEAST_USED 0.25

/* One subtree on one device, over the window. */
struct disk_use {
	const struct node *node;
	const struct disk_io *latest;
	double span_ns, amounts[DISK_MEASURES];
};

typedef VEC(struct disk_use) use_list;

static int compare_uses(const void *left, const void *right)
{
	const struct disk_use *a = left, *b = right;

	return COMPARE(a->latest->device, b->latest->device) ?: COMPARE(a->node->id, b->node->id);
}

static use_list list_uses(const struct window *window)
{
	use_list uses = { 0 };

	window_each(interval, window) {
		const size_t known = uses.len;

		vec_each(disk, &interval->sample.disks) {
			const struct disk_use key = { tree_find(&window->rollup->model->tree,
								disk->cgroup),
						      .latest = disk };

			if (!key.node)
				continue;
			struct disk_use *use =
				known ? bsearch(&key, uses.at, known, sizeof(key), compare_uses)
				      : NULL;

			use = use ?: vec_add(&uses);
			use->node = key.node;
			use->latest = disk;
			use->span_ns += (double)disk->span_ns;
			for (int measure = 0; measure < DISK_MEASURES; measure++)
				use->amounts[measure] += (double)disk->amounts[measure];
		}
		vec_sort(&uses, compare_uses);
	}
	return uses;
}

static double get_rate(const struct disk_use *use, enum disk_measure measure)
{
	return use->span_ns > 0 ? 1e9 * use->amounts[measure] / use->span_ns : 0;
}

static double get_load(const struct disk_use *use)
{
	return get_rate(use, DISK_READ_BYTES) + get_rate(use, DISK_WRITE_BYTES) +
	       REQUEST_BYTES * (get_rate(use, DISK_READS) + get_rate(use, DISK_WRITES));
}

/* The kernel grants whole requests in each tenth of a second, so wiops=9 lets only 5 through. */
static double get_granted(double limit, enum disk_measure measure)
{
	if (measure != DISK_READS && measure != DISK_WRITES)
		return limit;
	return limit >= THROTTLE_SLICES ? THROTTLE_SLICES * floor(limit / THROTTLE_SLICES)
					: THROTTLE_SLICES / ceil(THROTTLE_SLICES / limit);
}

/* Of the limits on this device that are above the victim or in it, the one that is fullest. */
static void find_io_limit(struct cause *cause, const use_list *uses, uint64_t device)
{
	static const char *const keys[DISK_MEASURES] = { "rbps", "wbps", "riops", "wiops" };
	const struct window *window = &cause->window;
	double fullest = AT_LIMIT;

	vec_each(use, uses) {
		if (use->latest->device != device ||
		    !(node_within(window->node, use->node) || window_covers(window, use->node->id)))
			continue;
		for (int measure = 0; measure < DISK_MEASURES; measure++) {
			const double limit = (double)use->latest->limits[measure];

			if (!limit ||
			    get_rate(use, measure) < fullest * get_granted(limit, measure))
				continue;
			fullest = get_rate(use, measure) / get_granted(limit, measure);
			cause->limit = (struct limit){ LIMIT_IO, use->node, limit, keys[measure] };
			cause->device = use->latest->name;
		}
	}
}

/* The deepest cgroup in `top`, apart from the victim, that makes half of its load on the device. */
static void find_loader(struct cause *cause, const use_list *uses, const struct disk_use *own,
			const struct node *top)
{
	const struct node *victim = cause->window.node;
	double whole = 0, children = 0;

	vec_each(use, uses) {
		if (use->latest->device == own->latest->device && use->node == top)
			whole = get_load(use);
		else if (use->latest->device == own->latest->device && use->node->parent == top)
			children += get_load(use);
	}
	whole = fmax(fmax(whole, children), get_load(own));
	vec_each(use, uses) {
		const struct node *node = use->node, *chosen = cause->culprit.node;

		if (use->latest->device != own->latest->device || !node_within(node, top) ||
		    node_within(victim, node) || node_within(node, victim) ||
		    get_load(use) < LEAST_CULPRIT * whole ||
		    (chosen && node->depth <= chosen->depth))
			continue;
		cause->culprit = (struct culprit){
			node, false, BASIS_APPORTIONED, fmin(100 * get_load(use) / whole, 100), 0, 0
		};
		cause->device = own->latest->name;
	}
}

void culprit_find_disk_user(struct cause *cause)
{
	use_list uses = list_uses(&cause->window);
	use_list own = { 0 };
	double most = 0;

	vec_each(use, &uses) {
		if (use->node != cause->window.node || !(get_load(use) > 0))
			continue;
		vec_push(&own, *use);
		if (get_load(use) > most)
			cause->device = use->latest->name;
		most = fmax(most, get_load(use));
	}
	vec_each(use, &own) {
		if (cause->limit.kind)
			break;
		find_io_limit(cause, &uses, use->latest->device);
		if (cause->limit.kind)
			find_loader(cause, &uses, use, cause->limit.node);
	}
	vec_each(use, &own)
		if (!cause->limit.kind && get_load(use) >= LEAST_USED * most)
			find_loader(cause, &uses, use, cause->window.rollup->model->tree.root);
	vec_free(&uses);
	vec_free(&own);
}

bool disks_are_thrashing(const struct window *window)
{
	const struct flow refaults = window_flow(window, window->node, STAT_MEMORY_REFAULT_BYTES);
	use_list uses = list_uses(window);
	double most = 0;

	vec_each(use, &uses)
		if (use->node == window->node)
			most = fmax(most, get_rate(use, DISK_READ_BYTES) +
						  get_rate(use, DISK_WRITE_BYTES));
	vec_free(&uses);
	return refaults.value > 0 && 2e9 * refaults.value / refaults.span_ns >= most;
}
