#include "backend/cgroup/names/path_kind.h"

#define DIGITS "0123456789"
#define HEX DIGITS "abcdef"

static struct span span_of(const char *text)
{
	return (struct span){ text, (int)strlen(text) };
}

static bool strip_prefix(struct span *span, const char *prefix)
{
	const int length = (int)strlen(prefix);

	if (span->len < length || memcmp(span->at, prefix, (size_t)length))
		return false;
	span->at += length;
	span->len -= length;
	return true;
}

static bool strip_suffix(struct span *span, const char *suffix)
{
	const int length = (int)strlen(suffix);

	if (span->len < length || memcmp(span->at + span->len - length, suffix, (size_t)length))
		return false;
	span->len -= length;
	return true;
}

/* Sets `middle` to what lies between the two, which may not be empty. */
static bool between(struct span name, const char *prefix, const char *suffix, struct span *middle)
{
	if (!strip_prefix(&name, prefix) || !strip_suffix(&name, suffix) || !name.len)
		return false;
	*middle = name;
	return true;
}

static bool made_of(struct span span, const char *alphabet)
{
	return strspn(span.at, alphabet) >= (size_t)span.len;
}

static bool parent_is(const struct node *node, const char *name)
{
	return node->parent && !strcmp(node->parent->name, name);
}

static bool find_pod_uid(struct span name, struct span *uid)
{
	if (strip_suffix(&name, ".slice")) {
		const char *dash = memrchr(name.at, '-', (size_t)name.len);

		if (!dash || !strstr(name.at, "kubepods-"))
			return false;
		name = (struct span){ dash + 1, (int)(name.at + name.len - dash - 1) };
	}
	if (!strip_prefix(&name, "pod") || !made_of(name, HEX "-_") ||
	    (name.len != UUID_LENGTH && name.len != STATIC_POD_UID_LENGTH))
		return false;
	*uid = name;
	return true;
}

static bool match_container(const struct node *node, struct span name, struct path_shape *shape)
{
	static const struct {
		const char *prefix;
		enum engine engine;
		const char *helper;
	} forms[] = {
		{ "", ENGINE_UNKNOWN, NULL },
		{ "kata_", ENGINE_UNKNOWN, NULL },
		{ "docker-", ENGINE_DOCKER, NULL },
		{ "libpod-", ENGINE_PODMAN, NULL },
		{ "libpod-payload-", ENGINE_PODMAN, NULL },
		{ "libpod-conmon-", ENGINE_PODMAN, "conmon" },
		{ "cri-containerd-", ENGINE_CONTAINERD, NULL },
		{ "nerdctl-", ENGINE_CONTAINERD, NULL },
		{ "crio-", ENGINE_CRIO, NULL },
		{ "crio-conmon-", ENGINE_CRIO, "conmon" },
	};

	strip_suffix(&name, ".scope");
	if (name.len < CONTAINER_ID_LENGTH)
		return false;
	name.len -= CONTAINER_ID_LENGTH;
	shape->key = (struct span){ name.at + name.len, CONTAINER_ID_LENGTH };
	if (!made_of(shape->key, HEX))
		return false;
	/* A runtime on the cgroupfs driver takes the kubelet's systemd form for a directory name.
	 */
	if (strip_suffix(&name, ":cri-containerd:")) {
		shape->engine = ENGINE_CONTAINERD;
		return find_pod_uid(name, &shape->pod);
	}
	for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
		struct span rest = name;

		if (!strip_prefix(&rest, forms[i].prefix) || rest.len)
			continue;
		shape->engine = forms[i].engine;
		shape->helper = parent_is(node, "kata_overhead") ? HELPER_KATA : forms[i].helper;
		if (node->parent)
			find_pod_uid(span_of(node->parent->name), &shape->pod);
		return true;
	}
	return false;
}

/* The systemd driver puts the parent's name in front, as it does for any slice. */
static bool match_podman_pod(const struct node *node, struct span name, struct span *id)
{
	const char *at = strstr(name.at, "libpod_pod_");

	*id = name;
	if (at ? !between(span_of(at), "libpod_pod_", ".slice", id)
	       : !parent_is(node, "libpod_parent"))
		return false;
	return id->len == CONTAINER_ID_LENGTH && made_of(*id, HEX);
}

static bool match_nspawn(struct span name, struct span *key)
{
	return between(name, "machine-", ".scope", key) ||
	       between(name, "systemd-nspawn@", ".service", key);
}

static bool is_inner(const struct node *node)
{
	struct path_shape outer = { 0 };

	if (!node->parent)
		return false;
	const struct span above = span_of(node->parent->name);

	if (!strcmp(node->name, "container"))
		return match_container(node->parent, above, &outer);
	return (!strcmp(node->name, "payload") || !strcmp(node->name, "supervisor")) &&
	       (match_nspawn(above, &outer.key) || parent_is(node->parent, "machine.slice"));
}

static bool match_lxc(const struct node *node, struct span name, struct path_shape *shape)
{
	shape->key = name;
	if (between(name, "lxc.monitor.", "", &shape->key) || parent_is(node, "lxc.monitor")) {
		shape->helper = "monitor";
		return true;
	}
	return between(name, "lxc.payload.", "", &shape->key) || parent_is(node, "lxc.payload") ||
	       parent_is(node, "lxc");
}

/* libvirt's machine names are DRIVER-NUMBER-NAME, and the number changes at each start. */
static bool match_libvirt(struct span name, struct span *key)
{
	if (!between(name, "machine-qemu\\x2d", ".scope", key) &&
	    !between(name, "machine-lxc\\x2d", ".scope", key) &&
	    !between(name, "qemu-", ".libvirt-qemu", key) &&
	    !between(name, "lxc-", ".libvirt-lxc", key))
		return false;
	const int digits = (int)strspn(key->at, DIGITS);
	const struct span rest = { key->at + digits, key->len - digits };

	if (digits && !between(rest, "\\x2d", "", key))
		between(rest, "-", "", key);
	return true;
}

/* slurmstepd.scope/job_N on v2, slurm/uid_U/job_N on v1; either may carry the node's name. */
static bool match_slurm_job(const struct node *node, struct span *key)
{
	const struct node *above = node->parent;

	if (!above || !between(span_of(node->name), "job_", "", key) || !made_of(*key, DIGITS))
		return false;
	return strstr(above->name, "slurm") ||
	       (above->parent && strstr(above->parent->name, "slurm"));
}

static bool match_slurm_step(const struct node *node, struct span name, struct span *key)
{
	struct span job;

	return between(name, "step_", "", key) && node->parent &&
	       match_slurm_job(node->parent, &job);
}

static bool match_nomad(const struct node *node, struct span name, struct span *key)
{
	const struct node *above = node->parent;

	strip_suffix(&name, ".scope");
	*key = name;
	if (!above || name.len < UUID_LENGTH + 2 || name.at[UUID_LENGTH] != '.' ||
	    !made_of((struct span){ name.at, UUID_LENGTH }, HEX "-"))
		return false;
	return strstr(above->name, "nomad") ||
	       (above->parent && strstr(above->parent->name, "nomad"));
}

static bool is_unit(struct span name)
{
	static const char *const types[] = { ".service", ".scope",  ".slice",
					     ".mount",	 ".socket", ".swap" };

	for (size_t i = 0; i < ARRAY_SIZE(types); i++)
		if (strip_suffix(&name, types[i]))
			return true;
	return false;
}

static enum path_kind classify(const struct node *node, struct path_shape *shape)
{
	const struct span name = span_of(node->name);
	struct span *key = &shape->key;

	if (find_pod_uid(name, key))
		return PATH_KIND_POD;
	if (match_podman_pod(node, name, key))
		return PATH_KIND_PODMAN_POD;
	if (match_container(node, name, shape))
		return PATH_KIND_CONTAINER;
	if (is_inner(node))
		return PATH_KIND_INNER;
	if (match_lxc(node, name, shape))
		return PATH_KIND_LXC;
	if (match_libvirt(name, key))
		return PATH_KIND_LIBVIRT;
	if (match_nspawn(name, key))
		return PATH_KIND_NSPAWN;
	if (parent_is(node, "qemu.slice") && between(name, "", ".scope", key) &&
	    made_of(*key, DIGITS))
		return PATH_KIND_PROXMOX;
	if (parent_is(node, "machine.slice") && is_unit(name))
		return PATH_KIND_MACHINE;
	if (match_slurm_job(node, key))
		return PATH_KIND_SLURM_JOB;
	if (match_slurm_step(node, name, key))
		return PATH_KIND_SLURM_STEP;
	if (match_nomad(node, name, key))
		return PATH_KIND_NOMAD;
	if (between(name, "user-", ".slice", key) && made_of(*key, DIGITS))
		return PATH_KIND_USER;
	return strstr(node->name, "\\x") && is_unit(name) ? PATH_KIND_ESCAPED : PATH_KIND_PLAIN;
}

struct path_shape shape_of(const struct node *node)
{
	struct path_shape shape = { 0 };

	shape.kind = classify(node, &shape);
	return shape;
}
