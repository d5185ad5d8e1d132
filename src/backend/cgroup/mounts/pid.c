/*
 * From a process to its cgroup. The kernel gives a path from the root of the reader's cgroup
 * namespace, which can be above or below the cgroup at the mount point. libcgroup 2 cannot do this:
 * it fails on the line for v2, and ends a path at its first space.
 */
#include <errno.h>
#include <glob.h>
#include <unistd.h>

#include "backend/cgroup/mounts/hierarchy.h"
#include "base/file.h"
#include "base/text.h"

/* mountinfo writes white space and backslashes as three octal digits. */
static char *unescape(char *text)
{
	char *out = text;

	for (const char *in = text; *in; out++) {
		const bool octal = *in == '\\' && strspn(in + 1, "01234567") >= 3;

		*out = (char)(octal ? (in[1] - '0') << 6 | (in[2] - '0') << 3 | (in[3] - '0')
				    : *in);
		in += octal ? 4 : 1;
	}
	*out = '\0';
	return text;
}

/* The path in this namespace of the cgroup at the mount point; "" if that is its root. */
static char *mount_root(const struct hierarchy *hierarchy)
{
	FILE *file = fopen("/proc/self/mountinfo", "re");
	autofree char *line = NULL;
	char *found = xstrdup("");
	size_t size = 0;

	while (file && getline(&line, &size, file) > 0) {
		char *rest = line, *fields[5];

		for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
			fields[i] = strsep(&rest, " ");
		/* A later mount hides an earlier one. */
		if (rest && !strcmp(unescape(fields[4]), hierarchy->mount)) {
			free(found);
			found = xstrdup(strcmp(fields[3], "/") ? unescape(fields[3]) : "");
		}
	}
	if (file)
		fclose(file);
	return found;
}

static int take_steps_up(const char **path)
{
	int steps = 0;

	for (; !strncmp(*path, "/..", 3) && (!(*path)[3] || (*path)[3] == '/'); *path += 3)
		steps++;
	return steps;
}

/* The kernel does not name the `levels` between the mount point and the namespace's root. */
static char *search_above(const struct hierarchy *hierarchy, int levels, const char *tail,
			  pid_t pid)
{
	char *pattern = xstrdup(hierarchy->mount), *found = NULL;
	glob_t matches = { 0 };

	while (levels--) {
		autofree char *shorter = pattern;

		pattern = xasprintf("%s/*", shorter);
	}
	glob(pattern, GLOB_ONLYDIR | GLOB_NOSORT, NULL, &matches);
	for (size_t i = 0; i < matches.gl_pathc && !found; i++) {
		autofree char *path =
			xasprintf("%s%s", matches.gl_pathv[i] + strlen(hierarchy->mount), tail);
		autofree char *name = xasprintf("%s%s/%s", hierarchy->mount, path,
						hierarchy->id ? "tasks" : "cgroup.threads");
		autofree char *number = xasprintf("%d", pid);
		autofree char *line = file_find_line(AT_FDCWD, name, text_equal, number);

		if (line)
			found = xstrdup(path);
	}
	globfree(&matches);
	free(pattern);
	return found;
}

static char *path_from_mount(const struct hierarchy *hierarchy, const char *path, pid_t pid)
{
	autofree char *whole_root = mount_root(hierarchy);
	const char *root = whole_root;
	const int hidden = take_steps_up(&root) - take_steps_up(&path);
	const size_t length = strlen(root);

	if (hidden > 0 && !length)
		return search_above(hierarchy, hidden, strcmp(path, "/") ? path : "", pid);
	if (hidden || strncmp(path, root, length) != 0 || (path[length] && path[length] != '/'))
		return NULL;
	return xstrdup(path[length] ? path + length : "/");
}

static bool is_line_of_tree(const char *line, const char *prefix)
{
	return !strncmp(line, prefix, strlen(prefix)) && strchr(line + strlen(prefix), ':');
}

char *hierarchy_path_of(const struct hierarchy *hierarchy, pid_t pid, struct error *error)
{
	autofree char *name = xasprintf("/proc/%d/cgroup", pid);
	autofree char *prefix = xasprintf("%u:", hierarchy->id);

	if (faccessat(AT_FDCWD, name, R_OK, AT_EACCESS)) {
		if (errno == ENOENT)
			error_set(error, "there is no process %d; check the number with `ps`", pid);
		else
			error_set(error, "cannot read %s: %m; run it with sudo", name);
		return NULL;
	}
	autofree char *line = file_find_line(AT_FDCWD, name, is_line_of_tree, prefix);
	char *path = line ? path_from_mount(hierarchy, strchr(line + strlen(prefix), ':') + 1, pid)
			  : NULL;

	if (!path)
		error_set(
			error,
			"process %d is in a cgroup outside the tree at %s; run cgperf on the host",
			pid, hierarchy->mount);
	return path;
}
