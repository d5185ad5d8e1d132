"""`kubectl cgperf`, the image and the DaemonSet on a real cluster, as `make install` leaves them."""

import json
import os
import re
import subprocess
import time
import unittest
from pathlib import Path

from support import BUILD, ROOT, Terminal, cgperf, environment, json_lines, report, wait_until
from support.cluster import IMAGE, NODE, Cluster, pod_spec
from support.dashboard import Prometheus, Story, queries
from support.metrics import free_port, get
from support.program import private_directory

WAIT = "--timeout=900s"
LONG = 600
OWN_IMAGE = "localhost/cgperf:" + cgperf("--version").stdout.split()[1]
POD = "shop/web-0"


def codes(one):
    return {warning["code"] for warning in one["warnings"]}


class Plugin(unittest.TestCase):
    """Emulation makes a cluster dear, so one serves every test. They run in the order of their numbers."""

    @classmethod
    def setUpClass(cls):
        cls.cluster = cls.enterClassContext(Cluster())
        cls.prefix = Path(private_directory())
        cls.env = cls.cluster.environment | {"PATH": f"{cls.prefix}/bin:{cls.cluster.environment['PATH']}"}
        subprocess.run(["make", "-sC", ROOT, "install", f"PREFIX={cls.prefix}"], check=True)
        cls.cluster.load_image(BUILD / "cgperf-image.tar")
        cls.cluster.machine.run(f"ctr -n k8s.io images tag --force {IMAGE} docker.io/library/busybox:stable")
        cls.cluster.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop"}})
        wait_until(lambda: cls.cluster.get("serviceaccounts", "-n", "shop")["items"], "the namespace", LONG)
        spec = pod_spec("sh", "-c", "while sleep 1; do work spin 20; done") | {"hostNetwork": True}
        cls.cluster.apply(
            {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web-0", "namespace": "shop"}, "spec": spec}
        )
        cls.cluster.kubectl("wait", "--for=condition=Ready", "-n", "shop", "pod/web-0", WAIT)

    def setUp(self):
        self.here = Path(private_directory())

    def tearDown(self):
        """No debug pod is left, and on the node no cgperf but a collector."""
        for pod in self.cluster.get("pods", "-Al", "app.kubernetes.io/component=debug")["items"]:
            self.assertIn("deletionTimestamp", pod["metadata"])
        wait_until(lambda: not self.cluster.machine.attempt("pgrep -f -- '-[r]elay /tmp'").stdout, "the end", 120)

    def plugin(self, *arguments, status=0):
        result = subprocess.run(
            ["kubectl", "cgperf", *arguments], env=environment(self.env), cwd=self.here, timeout=LONG,
            stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False,
        )
        self.assertEqual(result.returncode, status, result.stderr)
        return result

    def in_terminal(self, line):
        command = ["sh", "-c", f"trap : INT; kubectl cgperf {line}; echo status $?; exec cat"]
        return self.enterContext(Terminal(command=command, env=self.env, cwd=self.here, size=(150, 30)))

    def assert_starts_at_the_pod(self, one):
        uid = self.cluster.get("pod/web-0", "-n", "shop")["metadata"]["uid"].replace("-", "_")
        self.assertTrue(one["cgroups"][0]["path"].endswith(f"-pod{uid}.slice"), one["cgroups"][0]["path"])
        self.assertEqual(one["backend"], "bpf")

    def browse_and_save(self, line, branch):
        """Returns the seconds until the pod's figures were on the screen."""
        began = time.monotonic()
        screen = self.in_terminal(line)
        screen.wait_for(re.compile(r"web-0\S* +\d+\.\d"), LONG)
        seconds = time.monotonic() - began
        screen.wait_for(branch, 60)
        screen.keys("s")
        name = re.search(r"Saved (\S+)", screen.wait_for("on your own machine", 60))[1]
        screen.keys("q")
        self.assertIn(f"saved ./{name}", screen.wait_for("status 0", 120))
        self.assertIn(POD, (self.here / name).read_text())
        return seconds

    def tell_time(self, way, seconds):
        """Reported, not judged."""
        with open(BUILD / "runtimes-times.txt", "a") as times:
            print(f"{time.strftime('%F %T')} emulated node, {way}: {seconds:.1f} s", file=times)

    def start_daemonset(self):
        self.cluster.kubectl("apply", "-f", self.prefix / "share/doc/cgperf/examples/cgperf.yaml")
        self.cluster.kubectl("rollout", "status", "-n", "cgperf", "daemonset/cgperf", WAIT)
        return self.cluster.get("pods", "-n", "cgperf")["items"][0]

    def start_trouble(self):
        """A service on the node in which the kernel kills a process every few seconds."""
        self.cluster.machine.run("""
            systemd-run -qu hungry -p MemoryMax=8M -p MemorySwapMax=0 -p OOMPolicy=continue \\
                sh -c 'while sleep 10; do work touch 10000; done'
        """)
        self.addCleanup(self.cluster.machine.run, "systemctl stop hungry")

    def test_1_the_image_holds_the_static_file_of_each_architecture(self):
        for arch, program in (("amd64", "static/cgperf"), ("arm64", "arm64/static/cgperf")):
            unpacked = self.cluster.machine.run(f"""
                ctr -n {arch} images import --platform linux/{arch} /root/images/cgperf-image.tar >/dev/null
                mkdir -p /mnt/{arch} && ctr -n {arch} images mount --platform linux/{arch} {OWN_IMAGE} /mnt/{arch} >/dev/null
                sha256sum </mnt/{arch}/usr/bin/cgperf
                umount /mnt/{arch}
            """)
            self.assertEqual(unpacked[:64], subprocess.check_output(["sha256sum", BUILD / program], text=True)[:64])

    def test_2_with_nothing_on_the_cluster_the_static_file_goes_into_a_debug_pod(self):
        self.tell_time("debug pod", self.browse_and_save("web-0 -n shop", "|-- "))

    def test_3_a_debug_pod_of_the_image_shares_the_counters_of_the_nodes_own_collector(self):
        self.cluster.machine.run("""
            systemd-run -qu collector cgperf serve
            until test -S /run/cgperf/socket; do sleep 1; done
        """)
        self.addCleanup(self.cluster.machine.run, "systemctl stop collector")
        (one,) = json_lines(self.plugin(POD, "--image", OWN_IMAGE, "-f", "json").stdout)
        self.assert_starts_at_the_pod(one)
        self.assertTrue(one["shared"], one["warnings"])

    def test_4_ctrl_c_deletes_a_debug_pod_that_is_still_starting(self):
        screen = self.in_terminal(f"node/{NODE}")
        wait_until(lambda: self.cluster.get("pods")["items"] and "starting" in screen.capture(), "the pod", 60)
        name = re.search(r"cgperf-debug-\w+", screen.capture())[0]
        wait_until(lambda: name in self.cluster.kubectl("get", "pods"), "the pod", 60)
        screen.keys("C-c")
        screen.wait_for("status 130", 60)

    def test_4_mistakes_are_named(self):
        self.assertIn("not found", self.plugin("absent", status=1).stderr)
        self.assertIn("is not a pod", self.plugin("deployment/web", status=2).stderr)
        self.assertIn("cannot get the image", self.plugin(POD, "--image", "localhost/NO IMAGE", status=1).stderr)

    def test_5_the_daemonset_is_not_privileged_and_yet_sees_the_whole_node(self):
        (container,) = self.start_daemonset()["spec"]["containers"]
        self.assertFalse(container["securityContext"].get("privileged"))
        result = self.plugin("-n", "shop", "pod/web-0", "-n", "1", "-d", "3", "--by", "process", "-f", "json", "-o", "a b")
        self.assertEqual((result.stdout, result.stderr), ("", ""))
        one = json.loads((self.here / "a b").read_text())
        self.assert_starts_at_the_pod(one)
        self.assertTrue(one["shared"], one["warnings"])
        self.assertNotIn("partial_tree", codes(one))
        self.assertIn('"work"', json.dumps(one))

    def test_5_a_cgperf_on_the_node_itself_shares_the_daemonsets_counters(self):
        self.start_daemonset()
        on_the_node = self.cluster.machine.report()
        self.assertTrue(on_the_node["shared"], on_the_node["warnings"])

    def test_5_the_daemonsets_capabilities_are_enough_for_a_profile(self):
        self.start_daemonset()
        stacks = self.plugin(POD, "profile", "--duration", "10", "-f", "folded").stdout
        self.assertRegex(stacks, r"(?m)^.*work;.*main;")
        self.assertRegex(stacks, "do_syscall_64|asm_exc_page_fault")

    def test_5_lesser_capabilities_than_sys_admin_would_not_count(self):
        only = "setpriv --bounding-set=-all,{} cgperf --no-share --backend bpf -d 0.1".format
        self.assertEqual(self.cluster.machine.attempt(only("+sys_admin")).returncode, 0)
        self.assertIn("permission denied", self.cluster.machine.attempt(only("+bpf,+perfmon")).stderr)

    def test_6_the_browser_opens_in_the_daemonsets_pod(self):
        self.start_daemonset()
        self.tell_time("DaemonSet", self.browse_and_save(POD, "├─"))
        began = time.monotonic()
        self.cluster.kubectl("exec", "-n", "cgperf", "daemonset/cgperf", "--", "cgperf", "--version")
        self.tell_time("kubectl exec of --version", time.monotonic() - began)

    def test_6_ctrl_c_ends_a_recording_whole(self):
        self.start_daemonset()
        screen, file = self.in_terminal(f"{POD} record -o run.cgperf"), self.here / "run.cgperf"
        wait_until(lambda: file.exists() and cgperf("replay", file, "-f", "json").stdout, "a sample", 120)
        screen.keys("C-c")
        screen.wait_for("status 0", 120)
        self.assertNotIn("recording_cut", codes(report("replay", file, "--total")))
        self.assertIn("exists", self.plugin(POD, "record", "-o", "run.cgperf", status=1).stderr)

    def test_6_a_terminal_that_is_closed_leaves_no_browser_in_the_daemonsets_pod(self):
        self.start_daemonset()
        screen = self.in_terminal(POD)
        screen.wait_for("CGROUP", LONG)
        screen.close()

    def test_7_prometheus_answers_every_query_of_the_dashboard(self):
        """The node has no PMU, so IPC and MPKI come from a second target, which is synthetic."""
        pod, port = self.start_daemonset()["metadata"]["name"], free_port()
        forward = ["kubectl", "port-forward", "--address=127.0.0.1", "-n", "cgperf", pod, f"{port}:19464"]
        with subprocess.Popen(forward, env=os.environ | self.env, stdout=subprocess.DEVNULL) as forwarder:
            try:
                with Story() as story, Prometheus({"node": port, "synthetic": story.port}) as prometheus:
                    self.start_trouble()
                    for title, query in queries():
                        with self.subTest(title):
                            wait_until(lambda: prometheus.ask(query) or time.sleep(2), query, LONG)
                    (culprit, *_) = prometheus.ask(dict(queries())["Culprits"], workload="shop/web/main")
                    self.assertEqual(culprit["metric"]["instance"], "node")
                    (killed,) = prometheus.ask(dict(queries())["OOM kills"])
                    self.assertEqual(killed["metric"], {"workload": "hungry.service"})
                    (lost,) = prometheus.ask(dict(queries())["Lost time"], workload="shop/web/main")
                    self.assertTrue(0 < float(lost["value"][1]) < 1, lost)
                self.assertIn('pod="web-0"', get("127.0.0.1", port, "/metrics")[1])
            finally:
                forwarder.terminate()
