"""CPUs that go and come back, a task that never switches, and CPUs that are to be left alone."""

from support import row, run_in_guest
from support.exact import GUEST_WATCH, ExactCase, codes, rows

SCRIPT = """
online=/sys/devices/system/cpu/cpu1/online
mkdir /sys/fs/cgroup/first /sys/fs/cgroup/late /sys/fs/cgroup/back /sys/fs/cgroup/blink
mkdir /sys/fs/cgroup/alone
load() { work --cpu $1 --cgroup /sys/fs/cgroup/$2 touch 10000; }
calls() { awk '/Function call/ { print $3 }' /proc/interrupts; }

echo 0 >$online
watch reports --backend bpf -d 0.2 -e cycles,page-faults
load 0 first
echo 1 >$online; refreshes 3; load 1 late
echo 0 >$online; refreshes 3
echo 1 >$online; refreshes 3; load 1 back
kill -STOP $watcher; echo 0 >$online; echo 1 >$online; kill -CONT $watcher
refreshes 3; load 1 blink
work --cpu 1 --cgroup /sys/fs/cgroup/alone instructions 1000000 &
refreshes 2
section interrupted
calls; refreshes 10; calls
finish reports

watch chosen --backend bpf -d 0.1 -C 0
section undisturbed
calls; refreshes 20; calls
finish chosen
"""


class Cpus(ExactCase):
    @classmethod
    def setUpClass(cls):
        cls.guest = run_in_guest(GUEST_WATCH + SCRIPT, cpus=2, append="isolcpus=1")
        cls.seen = cls.guest.reports("reports")

    def assert_counted(self, path):
        found = rows(self.seen, path)
        self.assert_near(sum(each["counts"]["page-faults"] for each in found), 10_000, 0.01)
        self.assertTrue(all(each["counted_ns"] == each["cpu_ns"] for each in found))
        self.assertGreater(sum(each["counts"]["cycles"] for each in found), 0)

    def test_the_others_count_while_one_is_offline(self):
        self.assertEqual(self.seen[0]["cpu_count"], 1)
        self.assert_counted("/first")

    def test_a_cpu_that_was_offline_at_the_start_counts(self):
        self.assert_counted("/late")

    def test_a_cpu_counts_again_once_it_is_back(self):
        counts = [one["cpu_count"] for one in self.seen]
        changes = [now for before, now in zip(counts, counts[1:]) if now != before]
        self.assertEqual(changes, [2, 1, 2])
        self.assert_counted("/back")

    def test_off_and_on_between_two_refreshes_is_noticed(self):
        self.assert_counted("/blink")

    def test_the_accounts_fill_the_cpus_throughout(self):
        for one in self.seen:
            used = sum(each["cpu_ns"] for each in (row(one, "/"), one["idle"], one["unattributed"]))
            self.assert_near(used, one["cpu_count"] * one["interval_ns"], 0.001)

    def test_uncounted_time_is_warned_of(self):
        warnings = {"cpu_hotplug", "counters_taken"}
        for one in self.seen:
            # Not idle's: a CPU that sleeps is left alone, so its counters are not read.
            if row(one, "/")["counted_ns"] < row(one, "/")["cpu_ns"]:
                self.assertTrue(codes(one) & warnings, one)
        self.assertIn("cpu_hotplug", codes(*self.seen))
        self.assertFalse(codes(self.seen[-1]) & warnings)

    def test_a_task_that_never_switches_shows_in_every_interval(self):
        last = self.seen[-10:]
        self.assertIn(0, [row(one, "/alone")["switches"] for one in last])
        used = sum(row(one, "/alone")["cpu_ns"] for one in last)
        self.assert_near(used, sum(one["interval_ns"] for one in last), 0.05)

    def test_a_cpu_that_was_not_chosen_is_not_interrupted(self):
        def calls(section):
            before, after = map(int, self.guest[section].split())
            return after - before

        self.assertGreaterEqual(calls("interrupted"), 9)
        # The kernel has a few reasons of its own.
        self.assertLess(calls("undisturbed"), 5)
        self.assertEqual(rows(self.guest.reports("chosen"), "/alone"), [])
