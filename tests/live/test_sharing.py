"""Several cgperf processes on the real kernel's counters, each test on a socket of its own."""

import contextlib
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import time
from datetime import datetime
from pathlib import Path

from support.budget import BUDGET_DETAIL
from support.host import CGPERF, WORK, wait_until
from support.program import Background, Reports, cgperf, environment, report
from support.sharing import (
    AS_NOBODY,
    NOBODY,
    PAGES,
    WITHOUT_CAPABILITIES,
    Client,
    SharingTest,
    faults,
    held,
    public_directory,
    resident_kb,
    warnings_of,
)

DETAIL_WAITS = 4


def cpu_time_ns(pid):
    """By the process's CPU clock, whose id is made as clock_getcpuclockid() makes it."""
    return time.clock_gettime_ns(~pid << 3 | 2)


class Viewers(SharingTest):
    def test_a_viewer_is_told_that_its_max_cost_does_not_apply(self):
        self.viewer()
        for args, told in (((), False), (("--max-cost", " Off"), True)):
            with Reports(*self.options, "-d", 0.1, *args) as viewer:
                one = viewer.next()
            self.assertTrue(one["shared"])
            self.assertEqual("max_cost_ignored" in warnings_of(one), told)

    def test_five_viewers_use_one_set_of_counters_and_each_counts_right(self):
        first = self.viewer()
        # Maps, since one more hook is attached whenever the kernel first hides a switch.
        alone = held(first.process.pid, "perf_event"), held(first.process.pid, "bpf-map")
        self.assertTrue(all(alone), alone)
        viewers = [first] + [self.viewer(delay) for delay in (0.1, 0.13, 0.25, 0.3)]
        self.assert_one_counts(viewers)
        self.assertEqual(
            (held(first.process.pid, "perf_event"), held(first.process.pid, "bpf-map")), alone
        )
        self.assertEqual([each.next()["shared"] for each in viewers], [False] + [True] * 4)
        self.assert_all_see_known_work(viewers, "work")

    def test_stat_gets_exactly_its_commands_counts_and_processes(self):
        self.viewer(1)
        work = self.box.child("work")
        command = [WORK, "--cgroup", work.directory]
        result = report("stat", *self.options, "--by", "process", "--", *command, "touch", PAGES)
        self.assertTrue(result["shared"])
        self.assert_faults(faults([result], work.path), PAGES, [result])
        (row,) = (each for each in result["cgroups"] if each["path"] == work.path)
        self.assertEqual([each["comm"] for each in row["processes"]], ["work"])

    def test_other_events_or_cpus_count_alone_and_say_why(self):
        self.viewer()
        for options, why in ((["-e", "minor-faults"], "minor-faults"), (["-C", 0], "other CPUs")):
            result = report("--socket", self.socket, "-d", 0.1, *options)
            warnings = {each["code"]: each["message"] for each in result["warnings"]}
            self.assertFalse(result["shared"])
            self.assertIn(why, warnings["not_shared"])

    def test_one_viewer_takes_over_within_two_intervals(self):
        delay = 1
        collector, viewers = self.viewer(0.1), [self.viewer(delay) for _ in range(3)]
        for how in (signal.SIGKILL, signal.SIGTERM):
            gone = time.time()
            collector.stop(how)
            for viewer in viewers:
                later = wait_until(lambda: self.gaps_after(viewer, gone), "a gap")
                self.assertLess(self.end_of(later[0]) - gone, 2 * delay)
                if how == signal.SIGKILL:
                    self.assertLess(later[0]["interval_ns"] / 1e9, self.end_of(later[0]) - gone)
                self.assertGreater(later[0]["interval_ns"], 0.05e9)
            self.assert_one_counts(viewers)
            (collector,) = (each for each in viewers if not each.received()[-1]["shared"])
            if how == signal.SIGKILL:
                self.assert_all_see_known_work(viewers, "after")
            viewers.remove(collector)

    def test_a_collector_that_leaves_hands_over_what_it_counted(self):
        for how in (signal.SIGTERM, signal.SIGTSTP):
            with self.subTest(how), contextlib.ExitStack() as stack:
                arguments = ["-b", *self.options, "-d", 1000]
                first = stack.enter_context(Background(*arguments, preexec_fn=os.setpgrp))
                wait_until(lambda: os.path.exists(self.socket), "the socket")
                viewer = stack.enter_context(Reports(*self.options, "-d", 0.2, self.box.path))
                viewer.process.send_signal(signal.SIGSTOP)
                work = self.box.child(how.name)
                work.work("touch", PAGES).wait()
                os.rmdir(work.directory)
                if how == signal.SIGTSTP:
                    report(*self.options, "-d", 0.1)
                first.process.send_signal(how)
                os.waitid(os.P_PID, first.process.pid, os.WEXITED | os.WSTOPPED | os.WNOWAIT)
                viewer.process.send_signal(signal.SIGCONT)
                wait_until(lambda viewer=viewer: self.gaps_after(viewer, 0), "a gap")
                reports = viewer.so_far()
                self.assert_faults(faults(reports, work.path), PAGES, reports)

    def test_a_collector_gives_way_to_serve_for_users_but_serve_does_not(self):
        viewers = [self.viewer(), self.viewer()]
        serve = self.stack.enter_context(Background("serve", "--allow-users", *self.options))
        for viewer in viewers:
            wait_until(lambda viewer=viewer: self.gaps_after(viewer, 0), "a gap")
            wait_until(lambda viewer=viewer: viewer.next()["shared"], "attaching")
        self.assert_one_counts([serve, *viewers])
        self.assert_all_see_known_work(viewers, "work")
        second = cgperf("serve", "--allow-users", *self.options)
        self.assertEqual(second.returncode, 1)
        self.assertIn(f"PID {serve.process.pid}", second.stderr)

    def test_a_host_root_is_never_ignored(self):
        self.viewer()
        options = [*self.options, "-d", 0.1, "--host-root"]
        self.assertTrue(report(*options, "/proc/self/root")["shared"])
        other = report(*options, self.directory)
        self.assertFalse(other["shared"])
        self.assertIn("--host-root", warnings_of(other)["not_shared"])
        self.assertEqual(cgperf(*options, f"{self.directory}/absent").returncode, 2)

    @staticmethod
    def end_of(one):
        return datetime.fromisoformat(one["time"].replace("Z", "+00:00")).timestamp()

    def gaps_after(self, viewer, moment):
        return [each for each in viewer.received() if each["gap"] and self.end_of(each) > moment]

    def test_a_suspended_collector_hands_over_and_comes_back_as_a_viewer(self):
        # In an orphaned process group, the kernel would ignore the stop.
        arguments = [*self.options, "-d", 0.2, self.box.path]
        first = self.stack.enter_context(Reports(*arguments, preexec_fn=os.setpgrp))
        second = self.viewer()
        first.process.send_signal(signal.SIGTSTP)
        wait_until(lambda: not second.next()["shared"], "the take-over")
        self.assert_one_counts([first, second])
        first.process.send_signal(signal.SIGCONT)
        self.assertTrue(wait_until(lambda: self.gaps_after(first, 0), "a gap")[0]["shared"])

    def test_simultaneous_starts_on_a_stale_socket_elect_one_collector(self):
        self.viewer().stop(signal.SIGKILL)
        self.assertTrue(os.path.exists(self.socket))
        arguments = [*self.options, "-b", "-f", "json", "-d", 0.1, self.box.path]
        starts = [self.stack.enter_context(Background(*arguments)) for _ in range(6)]
        for each in starts:
            each.wait_for_lines(1)
        self.assert_one_counts(starts)
        self.assertEqual(sum(json.loads(each.lines[0])["shared"] for each in starts), 5)

    def test_stuck_viewers_stall_nobody_and_cost_no_memory(self):
        collector, stopped, other = self.viewer(0.1), self.viewer(0.1), self.viewer(0.1)
        stopped.process.send_signal(signal.SIGSTOP)
        before_kb = resident_kb(collector.process.pid)
        flood = self.stack.enter_context(socket.socket(socket.AF_UNIX))
        flood.connect(self.socket)
        flood.settimeout(1)
        with self.assertRaises(socket.timeout):
            flood.sendall(b'{"ask":"start"}\n' + b'{"ask":"sample"}\n' * 2000000)
        self.assert_all_see_known_work([collector, other], "work")
        if "asan" not in CGPERF:
            self.assertLess(resident_kb(collector.process.pid) - before_kb, 2048)
        stopped.process.send_signal(signal.SIGCONT)
        reports = stopped.so_far()
        self.assert_faults(faults(reports, f"{self.box.path}/work"), PAGES, reports)


def values(tree, keys):
    """Every value under one of those keys, at any depth."""
    if isinstance(tree, list):
        return [found for item in tree for found in values(item, keys)]
    if not isinstance(tree, dict):
        return []
    own = [tree[key] for key in keys if key in tree]
    flat = [item for each in own for item in (each if isinstance(each, list) else [each])]
    return flat + values(list(tree.values()), keys)


class Users(SharingTest):
    def setUp(self):
        super().setUp()
        self.mine, self.secret = self.box.child("mine"), self.box.child("secret")
        self.serve = self.stack.enter_context(Background("serve", "--allow-users", *self.options))
        wait_until(lambda: os.path.exists(self.socket), "the socket")

    def test_no_request_tells_a_user_of_another_cgroup(self):
        inner = self.mine.child("inner")
        self.secret.work("spin", "forever", cpu=0, comm="secret")
        inner.work("spin", "forever", cpu=0)
        everyone = [self.box.id, self.secret.id, self.mine.id, inner.id, 1]
        demand = {"details": 15, "gauges": 0x7FF, "gauged": everyone}
        root = Client(self, self.box, uid=0)
        root.ask("start")
        root.send("demand", root=self.box.id, **demand)
        root.ask("sample")

        user = Client(self, self.mine)
        user.ask("start", past=True)
        self.assertIn(inner.id, values(values(user.heard, ["cgroups"]), ["id"]))
        self.secret.child("secret-newcomer")
        for target in [0, *everyone]:
            user.send("demand", root=target, **demand)
            user.ask("sample")
            user.ask("sample")
        root.ask("sample")

        ids = ("id", "parent", "cgroup", "holder", "root", "detail_root")
        self.assertIn(self.secret.id, values(root.heard, ["holder"]))
        self.assertIn("secret", values(root.heard, ["comm"]))
        self.assertIn("work", values(user.heard, ["comm"]))
        samples = [message | {"setup": None} for message in user.heard]  # its ids are CPUs'
        self.assertEqual(set(values(samples, ids)), {0, self.mine.id, inner.id})
        self.assertNotRegex(json.dumps(user.heard), f"secret|{self.box.name}|mine|frames")
        for message in user.heard:
            self.assertEqual(message["idle"]["cpu_ns"] + message["unattributed"]["cpu_ns"], 0)

    def test_a_users_cgperf_shows_their_subtree_with_right_counts(self):
        self.check_users_cgperf([])

    def test_so_does_one_in_a_rootless_container(self):
        namespaces = ["--map-root-user", "--cgroup", "--pid", "--fork", "--mount-proc"]
        self.check_users_cgperf(["unshare", *namespaces])

    def check_users_cgperf(self, container):
        program = shutil.copy(CGPERF, self.directory)
        work = self.mine.child("work")
        root = self.viewer()  # only root is told of unattributed counts
        viewer = self.mine.spawn(
            *(*AS_NOBODY, *container, program, "-b", "-f", "json", "-d", 0.2, "-a"),
            env=environment({"CGPERF_SOCKET": self.socket}),
            stdout=subprocess.PIPE,
        )
        reports = [json.loads(viewer.stdout.readline())]
        work.work("touch", PAGES).wait()
        done = time.time()
        while Viewers.end_of(reports[-1]) <= done:
            reports.append(json.loads(viewer.stdout.readline()))
        self.assertTrue(all(each["shared"] for each in reports))
        self.assertEqual(set(values(reports, ["path"])), {"/", "/work"})
        self.assert_faults(faults(reports, "/work"), PAGES, root.so_far())

    def as_user(self, *arguments):
        return self.mine.spawn(
            *(*AS_NOBODY, shutil.copy(CGPERF, public_directory()), *arguments),
            env=environment({"CGPERF_SOCKET": self.socket}),
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )

    def users_report(self, *arguments):
        output, errors = self.as_user("-f", "json", "-d", 0.1, "-a", *arguments).communicate()
        self.assertTrue(output, errors)
        return json.loads(output)

    def users_error(self, *arguments):
        process = self.as_user(*arguments)
        errors = process.communicate()[1].decode()
        self.assertEqual(process.returncode, 1, errors)
        return errors

    def restart_serve(self, *options):
        self.serve.stop()
        arguments = ["serve", "--allow-users", "--socket", self.socket, *options]
        self.serve = self.stack.enter_context(Background(*arguments))
        wait_until(lambda: os.path.exists(self.socket), "the socket")

    def test_a_user_is_told_that_the_collector_went_and_attaches_again(self):
        viewer = self.as_user("-b", "-f", "json", "-d", 0.1)
        reports = (json.loads(viewer.stdout.readline()) for _ in range(300))
        self.assertTrue(next(reports)["shared"])
        self.serve.stop()
        alone = next(each for each in reports if not each["shared"])
        self.assertIn("has gone", warnings_of(alone)["not_shared"])
        self.restart_serve("-e", "page-faults")
        again = next(each for each in reports if each["shared"])
        self.assertNotIn("not_shared", warnings_of(again))
        self.assertEqual(set(values(again, ["path"])), {"/"})

    def test_a_user_names_a_cgroup_by_process_or_directory(self):
        inner = self.mine.child("inner")
        pid = inner.spawn("sleep", 100).pid
        for arguments in (["-p", pid], [inner.directory]):
            self.assertEqual(set(values(self.users_report(*arguments), ["path"])), {"/inner"})
        self.assertIn("/", values(self.users_report(self.mine.directory), ["path"]))
        for typed in (inner.path, f"0::{inner.path}"):
            self.assertIn("give /inner instead", self.users_error("-f", "json", typed))

    def test_a_user_adds_events_and_learns_why_others_are_missing(self):
        self.restart_serve("-e", "+minor-faults")
        root = report("--socket", self.socket, "-d", 0.1, "-e", "+minor-faults")
        user = self.users_report("-e", "+minor-faults")
        self.assertTrue(user["shared"])
        self.assertEqual(set(user["cgroups"][0]["counts"]), set(root["cgroups"][0]["counts"]))
        for code in ("no_pmu", "no_cache_events"):
            self.assertEqual(warnings_of(user).get(code), warnings_of(root).get(code))
        self.assertIn("not count major-faults", self.users_error("-e", "+major-faults"))

    def test_a_user_gets_no_command_line(self):
        self.mine.spawn("sleep", "100.4242")
        with Reports(*self.options, "-a", "--by", "process", "-d", 0.1, self.mine.path) as root:
            wait_until(lambda: "sleep 100.4242" in str(root.received()), "the command line")
            user = self.users_report("-a", "--by", "process")
        processes = {each["comm"]: each for each in user["cgroups"][0]["processes"]}
        self.assertEqual((processes["sleep"]["state"], processes["sleep"]["command"]), ("S", None))
        self.assertNotIn("100.4242", str(user))
        self.assertNotIn("stacks_refused", warnings_of(user))

    def test_a_users_profile_fails_with_the_reason(self):
        self.assertIn("call stacks", self.users_error("profile"))

    def toggle_waits(self, client):
        """Returns the ids of all the BPF programs that the collector held meanwhile."""
        programs = set()
        for details in (DETAIL_WAITS, 0, BUDGET_DETAIL, 0) * 2:
            client.send("demand", details=details)
            client.ask("sample")
            for info in Path(f"/proc/{self.serve.process.pid}/fdinfo").iterdir():
                with contextlib.suppress(FileNotFoundError):
                    programs.update(re.findall(r"prog_id:\s*(\d+)", info.read_text()))
        return programs

    def test_a_user_who_toggles_waits_has_them_loaded_once(self):
        self.restart_serve("--no-budget")
        user = Client(self, self.mine)
        user.ask("start")
        self.assertEqual(self.toggle_waits(user), self.toggle_waits(user))
        self.assertTrue(any(message.get("details") for message in user.heard))

    def test_loading_the_program_for_waits_is_part_of_the_own_cost(self):
        self.restart_serve("--no-budget")
        root = Client(self, self.mine, uid=0)
        root.ask("start")
        before_ns = cpu_time_ns(self.serve.process.pid)
        self.assertNotEqual(self.toggle_waits(root), self.toggle_waits(root))
        used_ns = cpu_time_ns(self.serve.process.pid) - before_ns
        root.ask("sample")
        self.assertGreaterEqual(sum(each.get("cost_ns", 0) for each in root.heard), used_ns)

    def test_a_user_cannot_take_the_collectors_place(self):
        client = Client(self, self.mine)
        client.ask("start")
        self.assertIn("only root", client.ask("yield")["reason"])

    def test_uid_0_without_real_privilege_is_a_user(self):
        for prefix in (WITHOUT_CAPABILITIES, ["unshare", "--map-root-user", "--cgroup"]):
            greeting = Client(self, self.mine, uid=0, prefix=prefix).greeting
            self.assertEqual((greeting["restricted"], greeting["root"]), (True, self.mine.id))

    def test_a_name_that_resembles_another_gives_only_its_own_cgroup(self):
        for name in ("secret ", "secret (deleted)", "secret:0::"):
            lookalike = self.box.child(name)
            self.assertEqual(Client(self, lookalike).greeting["root"], lookalike.id)

    def test_a_user_who_moves_or_exits_is_cut_off(self):
        moved, exited = Client(self, self.mine), Client(self, self.mine)
        for client in (moved, exited):
            self.assertEqual(client.ask("start")["share"], "ready")
        self.secret.adopt(moved.process)
        exited.process.kill()
        exited.process.wait()
        self.assertIsNone(moved.ask("sample"))
        self.assertIsNone(exited.ask("sample"))

    def test_users_cannot_crowd_out_root_or_hurry_the_collector(self):
        clients = [Client(self, self.mine, uid=NOBODY - i // 9) for i in range(38)]
        kinds = [client.greeting["share"] for client in clients]
        self.assertEqual((kinds[8], kinds.count("welcome")), ("refusal", 32))
        self.assertTrue(report(*self.options, "-d", 0.1)["shared"])
        clients[0].ask("start")
        self.assertGreater(sum(clients[0].ask("sample")["interval_ns"] for _ in range(5)), 0.45e9)
        clients[1].socket.sendall(b" " * 20000)
        self.assertIn("too long", clients[1].read()["reason"])


class ByDefault(SharingTest):
    def test_only_root_attaches_and_a_user_falls_back_to_files(self):
        self.viewer()
        mine = self.box.child("mine")
        refusal = Client(self, mine, uid=0, prefix=WITHOUT_CAPABILITIES).greeting
        self.assertIn("only root", refusal["reason"])
        program = shutil.copy(CGPERF, self.directory)
        user = mine.spawn(
            *(*AS_NOBODY, program, "-f", "json", "-d", 0.1),
            env=environment({"CGPERF_SOCKET": self.socket}),
            stdout=subprocess.PIPE,
        )
        result = json.loads(user.stdout.read())
        self.assertEqual((result["shared"], result["backend"]), (False, "files"))
