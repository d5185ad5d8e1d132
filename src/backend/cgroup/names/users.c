/* Users, from the host's passwd file. NSS would ask this system instead, and may wait on a server.
 */
#include "backend/cgroup/names/names.h"
#include "backend/cgroup/names/runtimes.h"

enum passwd_field {
	PASSWD_NAME = 0,
	PASSWD_UID = 2,
	PASSWD_HOME = 5,
	PASSWD_FIELDS = 7,
};

static void index_line(char *line, json_t *logins, json_t *homes)
{
	const char *fields[PASSWD_FIELDS];

	for (int i = 0; i < PASSWD_FIELDS; i++)
		fields[i] = strsep(&line, ":");
	/* Of several names for one uid, the first is the one that other tools show. */
	if (!fields[PASSWD_FIELDS - 1] || json_object_get(logins, fields[PASSWD_UID]))
		return;
	round_put(logins, fields[PASSWD_UID], fields[PASSWD_NAME]);
	round_put(homes, fields[PASSWD_UID], fields[PASSWD_HOME]);
}

static const char *look_up(struct names *names, const char *uid, enum passwd_field field)
{
	json_t *logins, *homes;

	round_index(names, "passwd", "homes", &homes);
	if (round_index(names, "passwd", "logins", &logins)) {
		autofree char *text = host_read(names->root, "etc/passwd");

		for (char *rest = text; rest;)
			index_line(strsep(&rest, "\n"), logins, homes);
	}
	return host_string(field == PASSWD_HOME ? homes : logins, uid);
}

struct naming *users_name(struct names *names, const struct path_shape *shape)
{
	autofree char *uid = xstrndup(shape->key.at, (size_t)shape->key.len);
	const char *login = look_up(names, uid, PASSWD_NAME);

	return login ? compose_name(xstrdup(login), "systemd", NULL, NULL) : NULL;
}

char *names_user(struct names *names, uint32_t uid)
{
	autofree char *number = xasprintf("%u", uid);

	return xstrdup(look_up(names, number, PASSWD_NAME) ?: number);
}

char *users_owner(const struct node *node)
{
	struct span uid = { 0 };

	/* The outermost, since a user can make any cgroup inside their own. */
	for (const struct node *above = node->parent; above; above = above->parent) {
		const struct path_shape shape = shape_of(above);

		if (shape.kind == PATH_KIND_USER)
			uid = shape.key;
	}
	return uid.len ? xstrndup(uid.at, (size_t)uid.len) : NULL;
}

struct host_dir users_open(struct names *names, const char *uid, const char *directory)
{
	size_t *spent = idmap_obtain(&names->spent, strtoull(uid, NULL, 10), sizeof(*spent));

	return (struct host_dir){ .fd = directory ? host_open_directory(names->root, directory)
						  : -1,
				  .untrusted = true,
				  .spent = spent };
}

struct host_dir users_open_home(struct names *names, const char *uid)
{
	return users_open(names, uid, look_up(names, uid, PASSWD_HOME));
}
