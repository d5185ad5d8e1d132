/* The OCI bundles that containerd and CRI-O write before they start a container. */
#include "backend/cgroup/names/runtimes.h"

#define JSON_SPACE " \t\r\n"

/*
 * Every pod has a sandbox to look up, and most of a bundle is mounts and seccomp rules, so only
 * the annotations are parsed. Inside a JSON string the quotes would be escaped, and no other
 * object of the specification has this key.
 */
static json_t *read_annotations(struct names *names, const char *path)
{
	static const char key[] = "\"annotations\"";
	autofree char *text = host_read(names->root, path);

	for (const char *at = text; at && (at = strstr(at, key));) {
		at += strlen(key);
		at += strspn(at, JSON_SPACE);
		if (*at == ':')
			return json_loads(at + 1, JSON_DISABLE_EOF_CHECK, NULL);
	}
	return NULL;
}

json_t *bundle_containerd(struct names *names, const char *namespace, const char *id)
{
	static const char *const states[] = { "run", "run/k3s", "run/k0s",
					      "var/snap/microk8s/common/run" };
	json_t *annotations = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(states) && !annotations; i++) {
		autofree char *path =
			xasprintf("%s/containerd/io.containerd.runtime.v2.task/%s/%s/config.json",
				  states[i], namespace, id);

		annotations = read_annotations(names, path);
	}
	return annotations;
}

json_t *bundle_crio(struct names *names, const char *id)
{
	autofree char *path =
		xasprintf("run/containers/storage/overlay-containers/%s/userdata/config.json", id);

	return read_annotations(names, path);
}

struct naming *bundle_nerdctl_name(struct names *names, const char *namespace, const char *id)
{
	json_auto_t *annotations = bundle_containerd(names, namespace, id);
	const char *name = host_string(annotations, "nerdctl/name");

	return name ? compose_name(xstrdup(name), "containerd", name, name) : NULL;
}
