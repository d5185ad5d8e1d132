/* Names that are written in the path: LXC, libvirt, Proxmox, nspawn, Slurm, Nomad and systemd's
 * units. */
#include <ctype.h>

#include "backend/cgroup/names/runtimes.h"
#include "base/text.h"

enum {
	ESCAPE_LENGTH = 4,
	SHORT_ALLOCATION_LENGTH = 8, /* as the nomad command shows it */
};

/* The byte that a `\xNN` at `at` stands for; 0 if there is none, or it would be a control. */
static char escaped_byte(const char *at)
{
	if (strncmp(at, "\\x", 2) || !isxdigit((unsigned char)at[2]) ||
	    !isxdigit((unsigned char)at[3]))
		return 0;
	const long byte = strtol((const char[]){ at[2], at[3], '\0' }, NULL, 16);

	return (char)(byte < ' ' || byte == 0x7f ? 0 : byte);
}

static char *unescape(const char *escaped)
{
	char *text = xstrdup(escaped), *out = text;

	for (const char *at = escaped; *at; out++) {
		const char byte = escaped_byte(at);

		*out = (char)(byte ? byte : *at);
		at += byte ? ESCAPE_LENGTH : 1;
	}
	*out = '\0';
	return text;
}

/* Takes over `name`. */
static struct naming *name_machine(char *name, const char *runtime)
{
	return compose_name(name, runtime, name, name);
}

static struct naming *name_unit(const struct node *node)
{
	autofree char *title = unescape(node->name);

	return strcmp(title, node->name) ? compose_name(xstrdup(title), "systemd", NULL, NULL)
					 : NULL;
}

static struct naming *name_registered(struct names *names, const struct node *node)
{
	autofree char *link = xasprintf("unit:%s", node->name);
	autofree char *name = host_read_link(names->root, "run/systemd/machines", link);

	if (!name || strchr(name, '/'))
		return name_unit(node);
	return name_machine(xstrdup(name), "machined");
}

/* Proxmox numbers its guests. Their settings are "KEY: VALUE" lines, and then "[SNAPSHOT]"
 * sections. */
static struct naming *name_proxmox(struct names *names, const char *directory, const char *number,
				   const char *key)
{
	if (number[strspn(number, "0123456789")])
		return NULL;
	autofree char *path = xasprintf("etc/pve/%s/%s.conf", directory, number);
	autofree char *text = host_read(names->root, path);

	for (char *rest = text; rest && *rest != '[';) {
		const char *line = strsep(&rest, "\n");

		if (text_starts_with(line, key) && line[strlen(key)])
			return name_machine(xstrdup(line + strlen(key)), "proxmox");
	}
	return NULL;
}

static struct naming *name_slurm_step(const struct node *node, const char *step)
{
	const struct span job = shape_of(node->parent).key;

	return compose_name(xasprintf("job %.*s/step %s", job.len, job.at, step), "slurm", NULL,
			    NULL);
}

static struct naming *name_nomad(const char *key)
{
	const char *task = key + UUID_LENGTH + 1;

	return compose_name(xasprintf("%.*s/%s", SHORT_ALLOCATION_LENGTH, key, task), "nomad", task,
			    task);
}

struct naming *paths_name(struct names *names, const struct node *node,
			  const struct path_shape *shape)
{
	autofree char *key = xstrndup(shape->key.at, (size_t)shape->key.len);

	switch (shape->kind) {
	case PATH_KIND_LXC:
		return name_proxmox(names, "lxc", key, "hostname: ")
			       ?: name_machine(xstrdup(key), "lxc");
	case PATH_KIND_PROXMOX:
		return name_proxmox(names, "qemu-server", key, "name: ");
	case PATH_KIND_LIBVIRT:
		return name_machine(unescape(key), "libvirt");
	case PATH_KIND_NSPAWN:
		return name_machine(unescape(key), "nspawn");
	case PATH_KIND_MACHINE:
		return name_registered(names, node);
	case PATH_KIND_SLURM_JOB:
		return compose_name(xasprintf("job %s", key), "slurm", NULL, NULL);
	case PATH_KIND_SLURM_STEP:
		return name_slurm_step(node, key);
	case PATH_KIND_NOMAD:
		return name_nomad(key);
	case PATH_KIND_USER:
		return users_name(names, shape);
	case PATH_KIND_ESCAPED:
		return name_unit(node);
	default:
		return NULL;
	}
}
