/* Every file that names come from, replaced by every kind of bad one. All are synthetic. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "../support/named.h"
#include "../support/scratch.h"
#include "backend/cgroup/names/names.h"

#define PASSWD "ada:x:1000:1000::/home/ada:/bin/sh\n"
#define DOCKER_CONFIG "{\"Name\":\"/web\"}"
#define PODMAN_LIST "[{\"id\":\"" ID "\",\"names\":[\"db\"]}]"
#define USER_STORAGE "host/home/ada/.local/share/containers"
#define ROOTLESS "/user.slice/user-1000.slice/libpod-" ID ".scope"

static const struct victim {
	const char *file, *text, *cgroup, *named, *plain;
} victims[] = {
	{ "host/var/lib/docker/containers/" ID "/config.v2.json", DOCKER_CONFIG, "/docker/" ID,
	  "web|docker|||web|web", "plain, retry" },
	{ "host/var/lib/containers/storage/overlay-containers/containers.json", PODMAN_LIST,
	  "/libpod-" ID, "db|podman|||db|db", "plain, retry" },
	{ USER_STORAGE "/storage/overlay-containers/containers.json", PODMAN_LIST, ROOTLESS,
	  "db|podman|||db|db", "plain, retry" },
	{ "host/run/containerd/io.containerd.runtime.v2.task/default/" ID "/config.json",
	  "{\"annotations\":{\"nerdctl/name\":\"c\"}}", "/default/" ID, "c|containerd|||c|c",
	  "plain, retry" },
	{ "host/etc/passwd", PASSWD, "/user-1000.slice", "ada|systemd||||", "plain" },
};

/* The good file is tried first, so that a plain name can only come from the spoiling. */
static void spoil_each(void (*spoil)(const struct victim *victim))
{
	for (const struct victim *victim = victims; victim < victims + ARRAY_SIZE(victims);
	     victim++) {
		scratch_write("host/etc/passwd", PASSWD);
		scratch_write(victim->file, "%s", victim->text);
		assert_named(victim->cgroup, victim->named);
		scratch_remove(victim->file);
		spoil(victim);
		assert_named(victim->cgroup, victim->plain);
		scratch_remove("host");
	}
}

static void make_fifo(const struct victim *victim)
{
	assert_int_equal(mkfifo(victim->file, 0644), 0);
}

static void make_directory(const struct victim *victim)
{
	scratch_directory(victim->file);
}

/* /dev/zero, or where devices may not be made, a socket. */
static void make_device(const struct victim *victim)
{
	if (mknod(victim->file, S_IFCHR | 0644, makedev(1, 5)))
		assert_int_equal(mknod(victim->file, S_IFSOCK | 0644, 0), 0);
}

static void make_link(const struct victim *victim)
{
	autofree char *real = xasprintf("%s.real", victim->file);

	scratch_write(real, "%s", victim->text);
	scratch_link(victim->file, basename(real));
}

static void make_huge(const struct victim *victim)
{
	scratch_write(victim->file, "%s", victim->text);
	assert_int_equal(truncate(victim->file, 1 << 30), 0);
}

static void make_cut(const struct victim *victim)
{
	scratch_write(victim->file, "%.*s", (int)strlen(victim->text) / 2, victim->text);
}

static void make_deep(const struct victim *victim)
{
	char brackets[100000] = { 0 };

	memset(brackets, '[', sizeof(brackets) - 1);
	scratch_write(victim->file, "{\"annotations\":%s", brackets);
}

static void make_mistyped(const struct victim *victim)
{
	scratch_write(victim->file, "%s",
		      victim->text[0] == '[' ? "[7,{\"id\":\"" ID "\",\"names\":[{}]},{\"id\":1}]"
					     : "{\"Name\":[],\"Config\":3,\"annotations\":[1]}");
}

static void special_files_leave_the_plain_name(void **state)
{
	(void)state;
	spoil_each(make_fifo);
	spoil_each(make_directory);
	spoil_each(make_device);
	spoil_each(make_link);
}

static void huge_and_malformed_files_leave_the_plain_name(void **state)
{
	(void)state;
	spoil_each(make_huge);
	spoil_each(make_cut);
	spoil_each(make_deep);
	spoil_each(make_mistyped);
}

static void an_endless_name_is_refused(void **state)
{
	(void)state;
	scratch_write(victims[0].file, "{\"Name\":\"/%0100000d\"}", 0);
	assert_named("/docker/" ID, "plain, retry");
}

static void a_linked_directory_cannot_lead_out_of_the_host_root(void **state)
{
	(void)state;
	autofree char *outside = xasprintf("%s/data", (const char *)*state);

	scratch_write("data/containers/" ID "/config.v2.json", DOCKER_CONFIG);
	scratch_link("host/var/lib/docker", outside);
	assert_named("/docker/" ID, "plain, retry");
	scratch_remove("host/var/lib/docker");
	scratch_link("host/var/lib/docker", "../../../data");
	assert_named("/docker/" ID, "plain, retry");
}

static void an_absolute_link_means_what_it_does_on_the_host(void **state)
{
	(void)state;
	scratch_write("host/data/containers/" ID "/config.v2.json", DOCKER_CONFIG);
	scratch_link("host/var/lib/docker", "/data");
	assert_named("/docker/" ID, "web|docker|||web|web");
}

static void a_users_links_are_not_followed(void **state)
{
	(void)state;
	scratch_write("host/etc/passwd", PASSWD);
	scratch_write("host/secret/storage/overlay-containers/containers.json", PODMAN_LIST);
	scratch_link(USER_STORAGE, "/secret");
	assert_named(ROOTLESS, "plain, retry");
}

static void one_user_cannot_make_a_round_long(void **state)
{
	(void)state;
	struct node slice = { .name = (char[]){ "user-1000.slice" } };
	const struct node node = { .name = (char[]){ "docker-" ID ".scope" }, .parent = &slice };
	struct error error;
	struct names *names = names_new(".", &error);

	scratch_write("etc/passwd", PASSWD);
	scratch_write("home/ada/.local/share/docker/containers/" ID "/config.v2.json",
		      DOCKER_CONFIG "%400000s", "");
	for (int round = 0; round < 2; round++) {
		int named = 0;
		bool retry;

		names_begin(names);
		for (int i = 0; i < 100; i++) {
			struct naming *naming = names_resolve(names, &node, &retry);

			named += naming != NULL;
			naming_free(naming);
		}
		assert_int_equal(named, 2);
		assert_true(retry);
	}
	names_free(names);
}

static void odd_log_listings_leave_the_plain_name(void **state)
{
	(void)state;
	scratch_directory("host/var/log/pods/_" POD_UID);
	scratch_directory("host/var/log/containers/-" ID ".log");
	assert_named("/pod" POD_UID, "plain, retry");
	assert_named("/pod" POD_UID "/" ID, "plain, retry");
	scratch_remove("host/var/log/pods");
	assert_int_equal(mkfifo("host/var/log/pods", 0644), 0);
	assert_named("/pod" POD_UID, "plain, retry");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(special_files_leave_the_plain_name),
		scratch_test(huge_and_malformed_files_leave_the_plain_name),
		scratch_test(an_endless_name_is_refused),
		scratch_test(a_linked_directory_cannot_lead_out_of_the_host_root),
		scratch_test(an_absolute_link_means_what_it_does_on_the_host),
		scratch_test(a_users_links_are_not_followed),
		scratch_test(one_user_cannot_make_a_round_long),
		scratch_test(odd_log_listings_leave_the_plain_name),
	};

	/* A read that blocks ends the run. */
	alarm(120);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
