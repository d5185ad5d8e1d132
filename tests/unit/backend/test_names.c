/* Each runtime's names: on files that real ones wrote, and on synthetic files for the rest. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../support/named.h"
#include "../support/scratch.h"
#include "backend/cgroup/names/names.h"

#define PASSWD \
	"root:x:0:0::/root:/bin/sh\nbroken\nada:x:1000:1000:A:/home/ada:/bin/sh\nalias:x:1000:1000::/:\n"
#define SESSION "/user.slice/user-1000.slice/user@1000.service/user.slice"
#define POD_SLICE \
	"/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod" POD_UID_ ".slice"
#define POD_DIRECTORY "/kubepods/besteffort/pod" POD_UID
#define KIND_POD "/kubelet.slice/kubelet-kubepods.slice/kubelet-kubepods-pod" POD_UID_ ".slice"
#define POD "cart-7d9f8b6c5d-x2k4q"
#define POD_NAMED "shop/" POD "|kubernetes|shop|" POD "||shop/cart"
#define IN_POD(name) "shop/" POD "/" name "|kubernetes|shop|" POD "|" name "|shop/cart/" name
#define BUNDLES "/containerd/io.containerd.runtime.v2.task/"
#define KUBELET_LABELS                                                                   \
	"{\"io.kubernetes.pod.namespace\": \"shop\", \"io.kubernetes.pod.name\": \"" POD \
	"\", \"io.kubernetes.container.name\": \"POD\"}"

static void write_logs(const char *var)
{
	autofree char *pod = xasprintf("%s/log/pods/shop_" POD "_" POD_UID, var);
	autofree char *link = xasprintf("%s/log/containers/" POD "_shop_side-car-" ID ".log", var);

	scratch_directory(pod);
	scratch_link(link, "/var/log/pods/gone/0.log");
}

/* tests/runtimes made the archive, and wrote down what each cgroup was meant to be called. */
static void check_captured(const char *name)
{
	autofree char *archive = xasprintf("%s/%s.tar.gz", getenv("CAPTURED"), name);
	const char *command[] = { "tar", "-xzof", archive, "-C", "host", NULL };
	char path[1024], expected[1024];
	int checked = 0, status = -1;
	pid_t tar;

	scratch_directory("host");
	assert_int_equal(posix_spawnp(&tar, "tar", NULL, NULL, (char **)command, environ), 0);
	waitpid(tar, &status, 0);
	assert_int_equal(status, 0);
	FILE *list = fopen("host/expected", "r");

	assert_non_null(list);
	for (; fscanf(list, "%1023[^\t]\t%1023[^\n]\n", path, expected) == 2; checked++)
		assert_named(path, expected);
	assert_true(checked && feof(list));
	fclose(list);
}

static void what_docker_podman_lxc_and_nspawn_wrote_is_read(void **state)
{
	(void)state;
	check_captured("engines");
}

static void what_the_kubelet_and_containerd_wrote_is_read(void **state)
{
	(void)state;
	check_captured("kubernetes");
}

static void an_orchestrators_tasks_keep_their_workload(void **state)
{
	(void)state;
	scratch_write("host/var/lib/docker/containers/" ID "/config.v2.json",
		      "{\"Name\":\"/ecs-shop-7-api-e4f0c1\",\"Config\":{\"Labels\":{"
		      "\"com.amazonaws.ecs.task-definition-family\":\"shop\","
		      "\"com.amazonaws.ecs.container-name\":\"api\"}}}");
	scratch_write("host/var/lib/docker/containers/" OTHER_ID "/config.v2.json",
		      "{\"Name\":\"/my-task-" POD_UID "\",\"Config\":{\"Labels\":{"
		      "\"com.hashicorp.nomad.alloc_id\":\"" POD_UID "\"}}}");
	assert_named("/ecs/task/" ID,
		     "ecs-shop-7-api-e4f0c1|docker|||ecs-shop-7-api-e4f0c1|shop/api");
	assert_named("/docker/" OTHER_ID,
		     "my-task-" POD_UID "|docker|||my-task-" POD_UID "|my-task");
}

static void a_podman_pod_needs_its_whole_name_in_either_database(void **state)
{
	(void)state;
	scratch_write("host/var/lib/containers/storage/libpod/bolt_state.db",
		      "%c{\"id\":\"" ID "\",\"name\":\"shop\"}%c{\"id\":\"" OTHER_ID
		      "\",\"name\":\"cu%c\"{\"id\":\"",
		      0, 0, 0);
	assert_named("/libpod_parent/" ID, "shop|podman||shop||shop");
	assert_named("/machine.slice/machine-libpod_pod_" ID ".slice", "shop|podman||shop||shop");
	assert_named("/libpod_parent/" OTHER_ID, "plain, retry");
}

static void kata_is_named_in_its_pod_and_outside_it(void **state)
{
	(void)state;
	scratch_write("host/run" BUNDLES "k8s.io/" ID "/config.json",
		      "{\"annotations\":{\"io.kubernetes.cri.container-type\":\"sandbox\","
		      "\"io.kubernetes.cri.sandbox-namespace\":\"shop\","
		      "\"io.kubernetes.cri.sandbox-name\":\"" POD "\"}}");
	assert_named(POD_DIRECTORY "/kata_" ID, IN_POD("POD"));
	assert_named("/kata_overhead/" ID, "shop/" POD "/POD (overhead)|kubernetes|shop|" POD
					   "|POD|shop/cart/POD/overhead");
	assert_named("/kata_overhead/" OTHER_ID, "plain, retry");
}

static void proxmox_guests_have_their_present_names(void **state)
{
	(void)state;
	scratch_link("host/etc/pve/qemu-server", "nodes/pve1/qemu-server");
	scratch_write("host/etc/pve/nodes/pve1/qemu-server/100.conf",
		      "cores: 2\nname: mail\n\n[old]\nname: test\n");
	scratch_write("host/etc/pve/nodes/pve1/qemu-server/101.conf",
		      "cores: 2\n\n[old]\nname: test\n");
	scratch_write("host/etc/pve/lxc/102.conf", "hostname: dns\n");
	assert_named("/qemu.slice/100.scope", "mail|proxmox|||mail|mail");
	assert_named("/qemu.slice/101.scope", "plain, retry");
	assert_named("/lxc/102", "dns|proxmox|||dns|dns");
	assert_named("/lxc/103", "103|lxc|||103|103");
}

static void only_a_container_that_can_name_nothing_lacks_the_host_root(void **state)
{
	(void)state;
	const struct node node = { .name = (char[]){ "pod" POD_UID } };
	struct error error;
	bool retry;

	setenv("KUBERNETES_SERVICE_HOST", "10.96.0.1", 1);
	for (int given = 0; given < 2; given++) {
		struct names *names = names_new(given ? "." : NULL, &error);

		assert_false(names_lack_host_root(names));
		assert_null(names_resolve(names, &node, &retry));
		assert_int_equal(names_lack_host_root(names), !given);
		names_free(names);
	}
	unsetenv("KUBERNETES_SERVICE_HOST");
}

static void docker_is_named_under_either_driver(void **state)
{
	(void)state;
	scratch_write("host/var/lib/docker/containers/" ID "/config.v2.json",
		      "{\"MountPoints\":{\"/d\":{\"Name\":\"volume\"}},\"Name\":\"/web\"}");
	assert_named("/system.slice/docker-" ID ".scope", "web|docker|||web|web");
	assert_named("/docker/" ID, "web|docker|||web|web");
	assert_named("/ecs/task/" ID, "web|docker|||web|web");
	assert_named("/docker/" OTHER_ID, "plain, retry");
}

static void compose_replicas_share_a_workload_in_a_moved_data_root(void **state)
{
	(void)state;
	scratch_write("host/etc/docker/daemon.json", "{\"data-root\": \"/srv/docker\"}");
	scratch_write("host/srv/docker/containers/" ID "/config.v2.json",
		      "{\"Name\":\"/shop-db-2\",\"Config\":{\"Labels\":{"
		      "\"com.docker.compose.project\":\"shop\","
		      "\"com.docker.compose.service\":\"db\"}}}");
	assert_named("/docker/" ID, "shop-db-2|docker|||shop-db-2|shop/db");
}

static void podman_and_its_helpers_have_distinct_workloads(void **state)
{
	(void)state;
	scratch_write("host/var/lib/containers/storage/overlay-containers/containers.json",
		      "[{\"id\":\"" OTHER_ID "\",\"names\":[\"no\"]},{\"id\":\"" ID
		      "\",\"names\":[\"db\"]}]");
	assert_named("/machine.slice/libpod-" ID ".scope", "db|podman|||db|db");
	assert_named("/libpod_parent/libpod-" ID, "db|podman|||db|db");
	assert_named("/machine.slice/libpod-" ID ".scope/container", "db/container|podman|||db|");
	assert_named("/machine.slice/libpod-conmon-" ID ".scope",
		     "db (conmon)|podman|||db|db/conmon");
}

static void rootless_containers_are_found_in_the_home_of_their_slice(void **state)
{
	(void)state;
	scratch_write("host/etc/passwd", PASSWD);
	scratch_write(
		"host/home/ada/.local/share/containers/storage/vfs-containers/volatile-containers.json",
		"[{\"id\":\"" ID "\",\"names\":[\"toy\"]}]");
	scratch_write("host/home/ada/.local/share/docker/containers/" ID "/config.v2.json",
		      "{\"Name\":\"/own\"}");
	assert_named(SESSION "/libpod-" ID ".scope", "toy|podman|||toy|toy");
	assert_named(SESSION "/docker-" ID ".scope", "own|docker|||own|own");
	assert_named("/machine.slice/libpod-" ID ".scope", "plain, retry");
	assert_named("/user.slice/user-7.slice/user-1000.slice/libpod-" ID ".scope",
		     "plain, retry");
}

static void nerdctl_is_named_from_its_bundle(void **state)
{
	(void)state;
	scratch_write("host/run" BUNDLES "default/" ID "/config.json",
		      "{\"annotations\":{\"nerdctl/name\":\"cache\"}}");
	assert_named("/default/" ID, "cache|containerd|||cache|cache");
	assert_named("/system.slice/nerdctl-" ID ".scope", "cache|containerd|||cache|cache");
}

static void pods_and_containers_are_named_in_every_layout(void **state)
{
	(void)state;
	write_logs("host/var");
	assert_named(POD_SLICE, POD_NAMED);
	assert_named(POD_DIRECTORY, POD_NAMED);
	assert_named(KIND_POD, POD_NAMED);
	assert_named(POD_SLICE "/cri-containerd-" ID ".scope", IN_POD("side-car"));
	assert_named(POD_SLICE "/crio-" ID ".scope", IN_POD("side-car"));
	assert_named(POD_SLICE "/docker-" ID ".scope", IN_POD("side-car"));
	assert_named(POD_DIRECTORY "/crio-" ID, IN_POD("side-car"));
	assert_named(POD_DIRECTORY "/" ID, IN_POD("side-car"));
	assert_named("/system.slice/containerd.service/kubepods-burstable-pod" POD_UID_
		     ".slice:cri-containerd:" ID,
		     IN_POD("side-car"));
	assert_named(POD_DIRECTORY "/" OTHER_ID, "plain, retry");
	assert_named("/kubepods.slice/kubepods-burstable.slice", "plain");
}

static void kind_is_named_from_outside_its_node(void **state)
{
	(void)state;
	scratch_write("host/var/lib/docker/containers/" OTHER_ID "/config.v2.json",
		      "{\"Name\":\"/kind-worker\",\"MountPoints\":{\"/var\":{\"Name\":\"v1\"}}}");
	write_logs("host/var/lib/docker/volumes/v1/_data");
	assert_named("/docker/" OTHER_ID KIND_POD, POD_NAMED);
	assert_named("/docker/" OTHER_ID KIND_POD "/cri-containerd-" ID ".scope",
		     IN_POD("side-car"));
}

static void a_sandbox_is_named_from_each_runtimes_file(void **state)
{
	(void)state;
	scratch_write("host/run/k3s" BUNDLES "k8s.io/" ID "/config.json",
		      "{\"args\":[\"annotations\",\"\\\"annotations\\\":{}\"],\"annotations\" : {"
		      "\"io.kubernetes.cri.container-type\":\"sandbox\","
		      "\"io.kubernetes.cri.sandbox-namespace\":\"shop\","
		      "\"io.kubernetes.cri.sandbox-name\":\"" POD "\"},\"linux\":{}}");
	scratch_write("host/run/containers/storage/overlay-containers/" ID "/userdata/config.json",
		      "{\"annotations\": " KUBELET_LABELS "}");
	scratch_write("host/var/lib/docker/containers/" ID "/config.v2.json",
		      "{\"Name\":\"/k8s_POD\",\"Config\":{\"Labels\":" KUBELET_LABELS "}}");
	assert_named(POD_SLICE "/cri-containerd-" ID ".scope", IN_POD("POD"));
	assert_named(POD_SLICE "/crio-" ID ".scope", IN_POD("POD"));
	assert_named(POD_SLICE "/docker-" ID ".scope", IN_POD("POD"));
}

static void a_cut_link_matches_only_its_own_id(void **state)
{
	(void)state;
	scratch_link("host/var/log/containers/" POD "_shop_app-0123456789abcdef01.log", "x");
	scratch_link("host/var/log/containers/" POD "_shop_app-fedcba9876543210ff.log", "x");
	assert_named(POD_DIRECTORY "/" ID, IN_POD("app"));
	assert_named(POD_DIRECTORY "/" OTHER_ID, "plain, retry");
}

static void a_static_pod_keeps_its_nodes_number(void **state)
{
	(void)state;
	scratch_directory(
		"host/var/log/pods/kube-system_etcd-node-1_0123456789abcdef0123456789abcdef");
	assert_named(
		"/kubepods.slice/kubepods-pod0123456789abcdef0123456789abcdef.slice",
		"kube-system/etcd-node-1|kubernetes|kube-system|etcd-node-1||kube-system/etcd-node-1");
}

static void a_pods_workload_is_its_owner(void **state)
{
	(void)state;
	static const char *const cases[][2] = {
		{ "web-5d78c9869d-bx7zq", "web" },
		{ "web-v2-66bff467f-24567", "web-v2" },
		{ "db-0", "db" },
		{ "db-2-11", "db-2" },
		{ "kube-proxy-9wz4t", "kube-proxy" },
		{ "migrate-42-9wz4t", "migrate-42" },
		{ "backup-29012345-9wz4t", "backup" },
		{ "nginx-proxy", "nginx-proxy" },
		{ "debug", "debug" },
		{ "a-deployment-whose-name-is-so-long-that-it-gets-cut-5d78c9bx7zq",
		  "a-deployment-whose-name-is-so-long-that-it-gets-cut" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const char *pod = cases[i][0];
		autofree char *path = xasprintf("host/var/log/pods/n_%s_" POD_UID, pod);
		autofree char *expected =
			xasprintf("n/%s|kubernetes|n|%s||n/%s", pod, pod, cases[i][1]);

		scratch_directory(path);
		assert_named(POD_DIRECTORY, expected);
		scratch_remove(path);
	}
}

static void machines_and_jobs_are_named_from_the_path(void **state)
{
	(void)state;
	scratch_link("host/run/systemd/machines/unit:vm7.scope", "builder");
	assert_named("/lxc.payload.c1", "c1|lxc|||c1|c1");
	assert_named("/lxc/c1", "c1|lxc|||c1|c1");
	assert_named("/lxc.monitor.c1", "c1 (monitor)|lxc|||c1|c1/monitor");
	assert_named("/lxc.payload.c1/lxc.payload.c1", "c1|lxc|||c1|");
	assert_named("/machine.slice/machine-qemu\\x2d12\\x2dwin\\x2d11.scope",
		     "win-11|libvirt|||win-11|win-11");
	assert_named("/machine/qemu-3-bsd.libvirt-qemu", "bsd|libvirt|||bsd|bsd");
	assert_named("/machine.slice/machine-my\\x2dbox.scope", "my-box|nspawn|||my-box|my-box");
	assert_named("/machine.slice/systemd-nspawn@box.service", "box|nspawn|||box|box");
	assert_named("/machine.slice/vm7.scope", "builder|machined|||builder|builder");
	assert_named("/system.slice/slurmstepd.scope/job_42", "job 42|slurm||||");
	assert_named("/slurm/uid_1000/job_42/step_batch", "job 42/step batch|slurm||||");
	assert_named("/ci/job_42", "plain");
	assert_named("/nomad.slice/share.slice/" POD_UID ".redis.scope",
		     "7e915e12/redis|nomad|||redis|redis");
}

static void units_are_unescaped_and_users_named(void **state)
{
	(void)state;
	scratch_write("host/etc/passwd", PASSWD);
	assert_named("/system-serial\\x2dgetty.slice", "system-serial-getty.slice|systemd||||");
	assert_named("/a\\x00\\x1b\\xzz\\x2.service", "plain");
	assert_named("/not\\x2da-unit", "plain");
	assert_named("/system.slice/nginx.service", "plain");
	assert_named("/user.slice/user-1000.slice", "ada|systemd||||");
	assert_named("/user.slice/user-100.slice", "plain");
}

static void a_late_file_is_seen_in_the_next_round(void **state)
{
	(void)state;
	const struct node node = { .name = (char[]){ "pod" POD_UID } };
	struct error error;
	struct names *names = names_new(".", &error);
	bool retry;

	names_begin(names);
	assert_null(names_resolve(names, &node, &retry));
	write_logs("var");
	assert_null(names_resolve(names, &node, &retry));
	assert_true(retry);
	names_begin(names);
	struct naming *naming = names_resolve(names, &node, &retry);

	assert_string_equal(naming->title, "shop/" POD);
	assert_false(retry);
	naming_free(naming);
	names_free(names);
}

static void a_missing_host_root_is_a_usage_error(void **state)
{
	(void)state;
	struct error error;

	assert_null(names_new("nowhere", &error));
	assert_int_equal(error.status, STATUS_USAGE);
	assert_non_null(strstr(error.message, "nowhere"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(what_docker_podman_lxc_and_nspawn_wrote_is_read),
		scratch_test(what_the_kubelet_and_containerd_wrote_is_read),
		scratch_test(an_orchestrators_tasks_keep_their_workload),
		scratch_test(a_podman_pod_needs_its_whole_name_in_either_database),
		scratch_test(kata_is_named_in_its_pod_and_outside_it),
		scratch_test(proxmox_guests_have_their_present_names),
		scratch_test(only_a_container_that_can_name_nothing_lacks_the_host_root),
		scratch_test(docker_is_named_under_either_driver),
		scratch_test(compose_replicas_share_a_workload_in_a_moved_data_root),
		scratch_test(podman_and_its_helpers_have_distinct_workloads),
		scratch_test(rootless_containers_are_found_in_the_home_of_their_slice),
		scratch_test(nerdctl_is_named_from_its_bundle),
		scratch_test(pods_and_containers_are_named_in_every_layout),
		scratch_test(kind_is_named_from_outside_its_node),
		scratch_test(a_sandbox_is_named_from_each_runtimes_file),
		scratch_test(a_cut_link_matches_only_its_own_id),
		scratch_test(a_static_pod_keeps_its_nodes_number),
		scratch_test(a_pods_workload_is_its_owner),
		scratch_test(machines_and_jobs_are_named_from_the_path),
		scratch_test(units_are_unescaped_and_users_named),
		scratch_test(a_late_file_is_seen_in_the_next_round),
		scratch_test(a_missing_host_root_is_a_usage_error),
	};
	autofree char *captured = realpath("tests/unit/backend/captured", NULL);

	setenv("CAPTURED", captured ?: "", 1);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
