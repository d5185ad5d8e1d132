/* Docker keeps a file for each container in its data directory. */
#include <unistd.h>

#include "backend/cgroup/names/runtimes.h"

static const char *data_root(struct names *names)
{
	json_t *settings;

	if (round_index(names, "docker", "settings", &settings)) {
		json_t *daemon = host_read_json(names->root, "etc/docker/daemon.json");

		round_put(settings, "root", "var/lib/docker");
		round_put(settings, "root", host_string(daemon, "data-root"));
		json_decref(daemon);
	}
	return host_string(settings, "root");
}

static json_t *read_config(struct host_dir base, const char *data, const char *id)
{
	autofree char *path = xasprintf("%s/containers/%s/config.v2.json", data, id);

	return host_read_json(base, path);
}

static json_t *read_rootless_config(struct names *names, const struct node *node, const char *id)
{
	autofree char *uid = users_owner(node);

	if (!uid)
		return NULL;
	const struct host_dir home = users_open_home(names, uid);

	if (home.fd < 0)
		return NULL;
	json_t *config = read_config(home, ".local/share/docker", id);

	close(home.fd);
	return config;
}

json_t *docker_config(struct names *names, const struct node *node, const char *id)
{
	json_t *config = read_config(names->root, data_root(names), id);

	if (!config)
		config = read_config(names->root, "var/snap/docker/common/var-lib-docker", id);
	if (!config)
		config = read_rootless_config(names, node, id);
	if (config)
		return config;
	autofree char *data = bundle_docker_data(names, id);

	return data ? read_config(names->root, data, id) : NULL;
}

/* Orchestrators give each task's container a new name. Their labels tell what stays the same. */
static char *workload_of(const json_t *config, const char *name)
{
	static const char *const groupings[][2] = {
		{ "com.amazonaws.ecs.task-definition-family", "com.amazonaws.ecs.container-name" },
		{ "com.docker.compose.project", "com.docker.compose.service" },
	};
	const json_t *labels = json_object_get(json_object_get(config, "Config"), "Labels");
	const char *swarm = host_string(labels, "com.docker.swarm.service.name");
	const char *allocation = host_string(labels, "com.hashicorp.nomad.alloc_id");
	const char *end = allocation ? strstr(name, allocation) : NULL;

	if (swarm)
		return xstrdup(swarm);
	/* Nomad's name is TASK-ALLOCATION. */
	if (end && end > name + 1)
		return xstrndup(name, (size_t)(end - name) - 1);
	for (size_t i = 0; i < ARRAY_SIZE(groupings); i++) {
		const char *group = host_string(labels, groupings[i][0]);
		const char *member = host_string(labels, groupings[i][1]);

		if (group && member)
			return xasprintf("%s/%s", group, member);
	}
	return xstrdup(name);
}

struct naming *docker_name(struct names *names, const struct node *node, const char *id)
{
	json_auto_t *config = docker_config(names, node, id);
	const char *name = host_string(config, "Name");

	if (name && *name == '/')
		name++;
	if (!name || !*name)
		return NULL;
	autofree char *workload = workload_of(config, name);

	return compose_name(xstrdup(name), "docker", name, workload);
}

char *docker_var_volume(struct names *names, const struct node *node, const char *id)
{
	json_t *found;

	if (round_index(names, "docker volume", id, &found)) {
		json_auto_t *config = docker_config(names, node, id);
		const json_t *var = json_object_get(json_object_get(config, "MountPoints"), "/var");

		round_put(found, "name", host_string(var, "Name"));
	}
	const char *volume = host_string(found, "name");

	if (!volume || strchr(volume, '/'))
		return NULL;
	return xasprintf("%s/volumes/%s/_data", data_root(names), volume);
}
