"""The BPF backend where part of the tree is out of sight."""

from support import total
from support.exact import LiveCase, codes, rows

PRIVATE = ["unshare", "--mount", "--propagation", "private"]


class Mounts(LiveCase):
    def test_a_cgroup_namespace_shows_its_subtree_and_leaves_the_rest_unattributed(self):
        inside, outside = self.box.child("inside"), self.box.child("outside")
        old = inside.child("old")
        join = inside.joining()
        remount = 'mount -t tmpfs none "$0" && mount -t cgroup2 none "$0" && exec "$@"'
        with self.watch(prefix=[*join, *PRIVATE, "-C", "sh", "-c", remount, self.box.mount]) as run:
            new = inside.child("new")
            for cgroup in (old, new, outside.child("hidden")):
                cgroup.work("spin", 200).wait()
            seen = run.so_far()
        self.assertEqual(seen[0]["cgroups"][0]["id"], inside.id)
        paths = {each["path"] for one in seen for each in one["cgroups"]}
        self.assertEqual(paths, {"/", "/old", "/new"})
        self.assert_cpu(total(seen, "/old", "cpu_ns"), old.cpu_ns())
        self.assert_cpu(total(seen, "/new", "cpu_ns"), new.cpu_ns())
        unattributed = sum(one["unattributed"]["cpu_ns"] for one in seen)
        self.assertGreater(unattributed, 0.99 * outside.cpu_ns())
        self.assertIn("partial_tree", codes(seen[-1]))
        self.assert_nothing_lost(seen)

    def test_something_mounted_inside_the_tree_is_not_taken_for_cgroups(self):
        covered, plain = self.box.child("covered"), self.box.child("plain")
        cover = 'mount -t tmpfs none "$0" && mkdir -p "$0/fake/deeper" && exec "$@"'
        prefix = [*PRIVATE, "sh", "-c", cover, covered.directory]
        with self.watch("-a", "-c", "memory_bytes", self.box.path, prefix=prefix) as reports:
            for cgroup in (covered, plain):
                cgroup.work("spin", 200).wait()
            seen = reports.so_far()
        self.assertEqual(rows(seen, f"{covered.path}/fake"), [])
        for cgroup in (covered, plain):
            self.assert_cpu(total(seen, cgroup.path, "cpu_ns"), cgroup.cpu_ns())
            # The sandbox gives its children no controllers.
            self.assertIsNone(rows(seen, cgroup.path)[-1]["metrics"]["memory_bytes"])
