#include "model/lookup.h"

#include <ctype.h>
#include <stdio.h>

#include "base/parse.h"
#include "base/text.h"

#define USUAL_MOUNT "/sys/fs/cgroup"
#define DELETED " (deleted)"
#define HEX "0123456789abcdefABCDEF"

enum {
	SHORTEST_ID_PREFIX = 4,
	SHORTEST_ID = 12,
	SHORTEST_UID_PREFIX = 8,
	ID_LENGTH = 64,
	SLIP = 2,
	CANDIDATES_SHOWN = 5
};

/* What follows "N:CONTROLLERS:" in a line of /proc/PID/cgroup, or "RUNTIME://" in a container id.
 */
static const char *after_prefix(const char *text)
{
	const size_t digits = strspn(text, "0123456789");
	const char *path = strstr(text, ":/");

	if (digits && text[digits] == ':' && path)
		return path + 1;
	if (path && path[2] == '/' && path[3] && !memchr(text, '/', (size_t)(path - text)))
		return path + strlen("://");
	return text;
}

static const struct node *child_named(const struct node *node, const char *name)
{
	const struct node *found = NULL;

	node_each_child(child, node)
		if (!strcmp(child->name, name) &&
		    (!found || (found->removed && (!child->removed || child->born > found->born))))
			found = child;
	return found;
}

static const struct node *follow_names(const struct node *node, const char *path)
{
	autofree char *parts = xstrdup(path);
	char *rest = parts;

	for (const char *part; node && (part = strsep(&rest, "/"));)
		if (*part && strcmp(part, ".") != 0)
			node = child_named(node, part);
	return node;
}

static const struct node *follow_under(const struct node *root, const char *mount, const char *path)
{
	const size_t length = strlen(mount);

	if (strncmp(path, mount, length) != 0 || (path[length] && path[length] != '/'))
		return NULL;
	return follow_names(root, path + length);
}

/* Controllers that are mounted together, as cpu,cpuacct, each have a link to that directory. */
static const struct node *follow_under_link(const struct node *root, const char *mount,
					    const char *path)
{
	const char *slash = strrchr(mount, '/');
	word_list controllers = parse_words(slash ? slash + 1 : "");
	const struct node *node = NULL;

	vec_each(controller, &controllers) {
		autofree char *link =
			xasprintf("%.*s/%s", (int)(slash - mount), mount, *controller);

		node = node ?: follow_under(root, link, path);
	}
	parse_words_free(&controllers);
	return node;
}

static const struct node *follow_path(const struct model *model, const char *path)
{
	const struct node *root = model->tree.root;
	const char *mount = model->env->mount;
	const struct node *node = follow_names(root, path) ?: follow_under(root, mount, path);

	return node ?: follow_under_link(root, mount, path) ?: follow_under(root, USUAL_MOUNT, path);
}

static bool is_named(const struct node *node, const char *word,
		     int (*compare)(const char *, const char *))
{
	const char *pod = node_label(node, LABEL_POD),
		   *container = node_label(node, LABEL_CONTAINER);

	return !compare(node->name, word) || !compare(node_title(node), word) ||
	       (pod && !compare(pod, word)) || (container && !compare(container, word));
}

static bool match_name(const struct node *node, const char *word)
{
	return is_named(node, word, strcmp);
}

static bool ends_with(const char *text, const char *end)
{
	return strlen(text) > strlen(end) && !strcmp(text + strlen(text) - strlen(end), end);
}

static bool ends_in(const char *path, const char *word)
{
	const size_t length = strlen(path), tail = strlen(word);

	return length > tail && path[length - tail - 1] == '/' &&
	       !strcasecmp(path + length - tail, word);
}

static bool match_loose_name(const struct node *node, const char *word)
{
	static const char *const unit_types[] = { ".service", ".scope", ".slice" };
	const size_t length = strlen(word);
	autofree char *path = node_path(node);

	for (size_t i = 0; i < ARRAY_SIZE(unit_types); i++)
		if (!strncasecmp(node->name, word, length) &&
		    !strcmp(node->name + length, unit_types[i]))
			return true;
	return is_named(node, word, strcasecmp) || ends_in(path, word) ||
	       ends_in(node_title(node), word);
}

static bool match_workload(const struct node *node, const char *word)
{
	const char *workload = node_label(node, LABEL_WORKLOAD);

	return workload && (!strcasecmp(workload, word) || ends_in(workload, word));
}

static bool match_id_prefix(const struct node *node, const char *word)
{
	const size_t length = strlen(word);

	if (length < SHORTEST_ID_PREFIX || word[strspn(word, HEX)])
		return false;
	for (const char *at = node->name; (at = strcasestr(at, word)); at++)
		if ((at == node->name || !isalnum((unsigned char)at[-1])) &&
		    strspn(at, HEX) >= SHORTEST_ID)
			return true;
	return false;
}

/* A pod's cgroup has "podUID" in its name, where systemd writes '_' for '-'. */
static bool match_pod_uid(const struct node *node, const char *word)
{
	const char *last = strrchr(node->name, '-');
	const char *name = last && ends_with(node->name, ".slice") ? last + 1 : node->name;

	if (strlen(word) < SHORTEST_UID_PREFIX || word[strspn(word, HEX "-_")] ||
	    !text_starts_with(name, "pod"))
		return false;
	autofree char *uid = xstrndup(name + strlen("pod"), strlen(word));

	return text_same_word(uid, word);
}

/* KIND/NAME, as kubectl takes it and prints it. */
static bool match_kubectl_name(const struct node *node, const char *word)
{
	static const char *const pod_kinds[] = { "pod/", "pods/", "po/" };
	const char *pod = node_label(node, LABEL_POD);

	for (size_t i = 0; pod && i < ARRAY_SIZE(pod_kinds); i++)
		if (!strncasecmp(word, pod_kinds[i], strlen(pod_kinds[i])))
			return !strcasecmp(word + strlen(pod_kinds[i]), pod);
	return false;
}

/* It serves a container and bears its name or its id, as in "NAME (conmon)". */
static bool is_helper(const struct node *node)
{
	if (!node->naming)
		return strstr(node->name, "-conmon-");
	return node_label(node, LABEL_CONTAINER) && ends_with(node_title(node), ")");
}

/* The lowest wins: a container before its helper, and then one that exists before one that is gone.
 */
static int rank_match(const struct node *node)
{
	return (is_helper(node) ? 2 : 0) + (node->removed ? 1 : 0);
}

/* Keeps the matches of the best rank. A match hides those below it. */
static void collect_matches(const struct node *root,
			    bool (*match)(const struct node *, const char *), const char *word,
			    node_list *found)
{
	for (struct node *node = node_next(root, root, true); node;) {
		const bool matched = match(node, word);

		if (matched && found->len && rank_match(node) < rank_match(found->at[0]))
			found->len = 0;
		if (matched && (!found->len || rank_match(node) == rank_match(found->at[0])))
			vec_push(found, node);
		node = node_next(root, node, !matched);
	}
}

/* Allocated. It starts with what to type for this one alone: its title, its short id or its path.
 */
static char *describe_candidate(const struct node *node, const char *word, const node_list *found)
{
	const char *title = node_title(node), *runtime = node_label(node, LABEL_RUNTIME);
	bool telling = node->naming && strcasecmp(title, word) != 0;

	vec_each(other, found)
		if (*other != node && !strcmp(node_title(*other), title))
			telling = false;
	if (telling)
		return xstrdup(title);
	for (const char *at = node->name; node->naming && *at; at++)
		if (strspn(at, HEX) == ID_LENGTH)
			return xasprintf("%.*s (%s %s)", SHORTEST_ID, at, runtime ?: "container",
					 title);
	return node_path(node);
}

static void report_ambiguous(const char *word, const node_list *found, struct error *error)
{
	error_usage(error, "'%.80s' names %zu cgroups; use --filter for all, or give one of:", word,
		    found->len);
	for (size_t i = 0; i < found->len && i < CANDIDATES_SHOWN; i++) {
		autofree char *candidate = describe_candidate(found->at[i], word, found);

		error_usage(error, "%s%s %s", error->message, i ? "," : "", candidate);
	}
	if (found->len > CANDIDATES_SHOWN)
		error_usage(error, "%s and %zu more", error->message,
			    found->len - CANDIDATES_SHOWN);
}

/* What else the user may have meant, if no cgroup is near. */
static const char *other_meaning(const char *word)
{
	if (!word[strspn(word, "0123456789")])
		return ", and --pid takes a process id";
	if (ends_with(word, ".cgperf"))
		return ", and `cgperf replay` opens a recording";
	return strchr(word, '/') ? "" : ", and `cgperf --help` lists the commands";
}

static void report_unknown(const struct model *model, const char *word, struct error *error)
{
	const char *last = strrchr(word, '/') ? strrchr(word, '/') + 1 : word;
	const struct node *nearest = model->tree.root;
	size_t least = SIZE_MAX;

	node_each_below(node, model->tree.root) {
		const size_t by_title = text_distance(word, node_title(node));
		const size_t by_last = node->parent ? text_distance(last, node->name) : SIZE_MAX;
		size_t distance = node->parent && by_title < by_last ? by_title : by_last;

		/* Part of a long name is nearer than anything but a slip of the finger. */
		if (distance > SLIP && strlen(last) > SLIP && strcasestr(node_title(node), last))
			distance = SLIP;

		if (distance < least) {
			least = distance;
			nearest = node;
		}
	}
	/* Such as a path to one of a cgroup's files. */
	if (least > SLIP && last > word + 1) {
		autofree char *above = xstrndup(word, (size_t)(last - word));

		nearest = follow_path(model, above) ?: nearest;
	}
	autofree char *path = node_path(nearest);

	error_set(error, "no cgroup '%.200s' in the %s tree; the nearest is %s%s", word,
		  model->env->hierarchy, nearest->naming ? nearest->naming->title : path,
		  least > SLIP ? other_meaning(word) : "");
}

static bool are_replicas(const node_list *nodes)
{
	vec_each(node, nodes)
		if (!node_label(*node, LABEL_WORKLOAD) ||
		    !text_equal(node_label(*node, LABEL_WORKLOAD),
				node_label(nodes->at[0], LABEL_WORKLOAD)))
			return false;
	return nodes->len;
}

static const struct node *search_names(const struct model *model, const char *word,
				       node_list *replicas, struct error *error)
{
	static bool (*const ways[])(const struct node *, const char *) = {
		match_name,	 match_loose_name, match_workload,
		match_id_prefix, match_pod_uid,	   match_kubectl_name,
	};
	const struct node *node = NULL;
	node_list found = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(ways) && !found.len && word[0] != '/'; i++)
		collect_matches(model->tree.root, ways[i], word, &found);
	if (found.len == 1 || (replicas && are_replicas(&found)))
		node = found.at[0];
	else if (found.len)
		report_ambiguous(word, &found, error);
	else
		report_unknown(model, word, error);
	for (size_t i = 1; node && replicas && i < found.len; i++)
		vec_push(replicas, found.at[i]);
	vec_free(&found);
	return node;
}

const struct node *lookup_replicas(const struct model *model, const char *typed, node_list *others,
				   struct error *error)
{
	const struct node *root = model->tree.root;

	if (!root) {
		error_set(error, "the samples describe no cgroup tree; try another source");
		return NULL;
	}
	/* As it is, first: a name can end in a space. */
	const struct node *node = follow_names(root, typed ?: "");

	if (node)
		return node;
	autofree char *trimmed = text_trim(typed);
	autofree char *word = xstrdup(after_prefix(trimmed));

	/* The kernel adds this to the line of a process whose cgroup has gone. */
	if (ends_with(word, DELETED))
		word[strlen(word) - strlen(DELETED)] = '\0';
	for (size_t length = strlen(word); length > 1 && word[length - 1] == '/';)
		word[--length] = '\0';
	return follow_path(model, word) ?: search_names(model, word, others, error);
}

const struct node *lookup_cgroup(const struct model *model, const char *typed, struct error *error)
{
	return lookup_replicas(model, typed, NULL, error);
}
