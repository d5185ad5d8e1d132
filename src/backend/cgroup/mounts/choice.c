/* Which tree is shown: the one asked for, the one that CGROUP is in, or the one with the work. */
#include <fcntl.h>
#include <sys/stat.h>

#include "backend/cgroup/mounts/hierarchy.h"
#include "base/parse.h"
#include "base/text.h"

static const struct hierarchy *find_typed(const hierarchy_list *mounted, const char *word)
{
	static const char *const unified[] = { "v2", "cgroup2", "cgroupv2", "cgroup-v2" };

	for (size_t i = 0; i < ARRAY_SIZE(unified); i++)
		if (text_same_word(word, unified[i]))
			word = "unified";
	vec_each(hierarchy, mounted)
		if (text_same_word(hierarchy->name, word))
			return hierarchy;
	return NULL;
}

/* "cpu,cpuacct" names one tree, and "cpu,memory" most likely none. */
static const struct hierarchy *find_listed(const hierarchy_list *mounted, const char *list)
{
	word_list words = parse_words(list);
	const struct hierarchy *first = words.len ? find_typed(mounted, words.at[0]) : NULL;

	vec_each(word, &words) {
		const struct hierarchy *each = find_typed(mounted, *word);

		if (first && (!each || each->id != first->id))
			first = NULL;
	}
	parse_words_free(&words);
	return first;
}

static const struct hierarchy *find_wanted(const hierarchy_list *mounted, const char *wanted,
					   struct error *error)
{
	const struct hierarchy *found = find_listed(mounted, wanted);
	char known[512] = "";

	if (found)
		return found;
	vec_each(hierarchy, mounted) {
		const size_t used = strlen(known);

		snprintf(known + used, sizeof(known) - used, "%s%s", used ? ", " : "",
			 hierarchy->name);
	}
	error_usage(error, "--hierarchy: '%.80s' is not a tree that is mounted here; use one of %s",
		    wanted, known);
	return NULL;
}

/* Takes "N:CONTROLLERS:" off a line of /proc/PID/cgroup, and returns the tree that it names. */
static const struct hierarchy *take_line_head(const hierarchy_list *mounted, const char **cgroup)
{
	const size_t digits = strspn(*cgroup, "0123456789");
	const char *controllers = *cgroup + digits + 1;
	const char *end = digits && (*cgroup)[digits] == ':' ? strchr(controllers, ':') : NULL;

	if (!end || end[1] != '/')
		return NULL;
	autofree char *list = xstrndup(controllers, (size_t)(end - controllers));

	*cgroup = end + 1;
	return find_listed(mounted, *list ? list : "unified");
}

static const struct hierarchy *find_by_mount(const hierarchy_list *mounted, const char *path)
{
	/* /sys/fs/cgroup/cpu is often a link to cpu,cpuacct. */
	autofree char *real = *path == '/' ? realpath(path, NULL) : NULL;
	const struct hierarchy *best = NULL;

	if (real)
		path = real;
	vec_each(each, mounted) {
		const size_t length = strlen(each->mount);

		if (!strncmp(path, each->mount, length) && (!path[length] || path[length] == '/') &&
		    (!best || length > strlen(best->mount)))
			best = each;
	}
	return best;
}

static unsigned int preference(const struct hierarchy *hierarchy)
{
	static const char *const rising[] = { "pids", "memory",	 "perf_event",
					      "cpu",  "cpuacct", "unified" };

	for (unsigned int i = 0; i < ARRAY_SIZE(rising); i++)
		if (!strcmp(hierarchy->name, rising[i]))
			return i + 1;
	return 0;
}

/* Each of these outweighs all that follow it. */
static unsigned int merit(const hierarchy_list *mounted, const struct hierarchy *hierarchy,
			  const char *path, bool need_cpu_file)
{
	const bool usable = !need_cpu_file || hierarchy_has_cpu_file(mounted, hierarchy);
	struct stat status;

	const bool has_path = !fstatat(hierarchy->fd, path + strspn(path, "/"), &status, 0) &&
			      S_ISDIR(status.st_mode);
	const bool has_cgroups = !fstat(hierarchy->fd, &status) && status.st_nlink > LEAF_LINKS;

	return (unsigned int)(has_path << 6 | usable << 5 | has_cgroups << 4) |
	       preference(hierarchy);
}

static const struct hierarchy *find_best(const hierarchy_list *mounted, const char *typed,
					 bool need_cpu_file)
{
	autofree char *trimmed = text_trim(typed ? typed : "");
	const char *path = trimmed;
	const struct hierarchy *best = take_line_head(mounted, &path);
	unsigned int most = 0;

	if (best || (best = find_by_mount(mounted, path)))
		return best;
	vec_each(each, mounted) {
		const unsigned int score = merit(mounted, each, path, need_cpu_file);

		if (!best || score > most) {
			best = each;
			most = score;
		}
	}
	return best;
}

const struct hierarchy *hierarchy_choose(const hierarchy_list *mounted, const char *wanted,
					 const char *cgroup, bool need_cpu_file,
					 struct error *error)
{
	const struct hierarchy *chosen = wanted ? find_wanted(mounted, wanted, error)
						: find_best(mounted, cgroup, need_cpu_file);

	if (!chosen || !need_cpu_file || hierarchy_has_cpu_file(mounted, chosen))
		return chosen;
	error_set(error,
		  "the files of the %s tree do not tell CPU time; count it with sudo and "
		  "--backend bpf, or choose the unified or cpuacct tree",
		  chosen->name);
	return NULL;
}
