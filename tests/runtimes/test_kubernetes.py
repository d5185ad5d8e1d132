"""A real kubelet and containerd. What is expected of each pod is asked of the API server."""

import unittest

from support import json_lines
from support.cluster import IMAGE, NODE, Cluster, pod_spec
from support.naming import capture, names_of
from support.program import Json

FILES = "/var/log/pods /var/log/containers /run/containerd/io.containerd.runtime.v2.task/k8s.io/*/config.json"
BUSY = ("sh", "-c", "while sleep 1; do :; done")
WAIT = "--timeout=900s"


def controller(kind: str, name: str, *command: str) -> Json:
    labels = {"app": name}
    template = {"metadata": {"labels": labels}, "spec": pod_spec(*command) | {"hostNetwork": True}}
    spec = {"selector": {"matchLabels": labels}, "template": template}
    return {"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def codes(report: Json) -> list[str]:
    return [warning["code"] for warning in report["warnings"]]


class Kubernetes(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.cluster = cls.enterClassContext(Cluster())
        cls.machine = cls.cluster.machine
        cls.cluster.apply(controller("Deployment", "web", *BUSY), controller("StatefulSet", "db"))
        cls.cluster.kubectl("debug", f"node/{NODE}", "--profile=sysadmin", f"--image={IMAGE}")
        for name in ("deployment/web", "statefulset/db"):
            cls.cluster.kubectl("rollout", "status", name, WAIT)
        cls.cluster.kubectl("wait", "--for=condition=Ready", "pods", "--all", WAIT)

    def pod(self, app: str) -> Json:
        return self.cluster.get("pods", "-l", f"app={app}", "--field-selector=status.phase=Running")["items"][0]

    def cgroups(self, pod: Json) -> tuple[str, str, str]:
        """Those of the pod, its container and its sandbox."""
        uid = pod["metadata"]["uid"].replace("-", "_")
        path = f"/kubepods.slice/kubepods-besteffort.slice/kubepods-besteffort-pod{uid}.slice"
        container = f"cri-containerd-{pod['status']['containerStatuses'][0]['containerID'].split('//')[1]}.scope"
        (sandbox,) = set(self.machine.run(f"cd /sys/fs/cgroup{path} && ls -d *.scope").split()) - {container}
        return path, f"{path}/{container}", f"{path}/{sandbox}"

    def in_debug_pod(self, *arguments: str) -> str:
        pods = self.cluster.kubectl("get", "pods", "-o", "name").split()
        (debugger,) = (pod for pod in pods if pod.startswith("pod/node-debugger"))
        return self.cluster.kubectl("exec", debugger, "--", "/host/usr/local/bin/cgperf", *arguments)

    def test_pods_containers_and_sandboxes_are_named(self):
        expected = {}
        for app in ("web", "db"):
            pod = self.pod(app)
            name = pod["metadata"]["name"]
            for path, container in zip(self.cgroups(pod), ("", "main", "POD")):
                end = container and f"/{container}"
                expected[path] = f"default/{name}{end}|kubernetes|default|{name}|{container}|default/{app}{end}"
        self.maxDiff = None
        self.assertEqual(names_of(self.machine.report(), expected), expected)
        capture(self.machine, "kubernetes", expected, FILES)

    def test_whatever_kubectl_prints_selects_the_pod(self):
        pod = self.pod("db")
        path, container, _ = self.cgroups(pod)
        for word, wanted in {
            "db-0": path,
            "default/db-0": path,
            self.cluster.kubectl("get", "pod/db-0", "-o", "name").strip(): path,
            pod["metadata"]["uid"]: path,
            pod["status"]["containerStatuses"][0]["containerID"]: container,
        }.items():
            with self.subTest(word):
                self.assertEqual(self.machine.report(word)["cgroups"][0]["path"], wanted)

    def test_a_debug_pod_asks_for_the_host_root(self):
        (report,) = json_lines(self.in_debug_pod("-f", "json", "-n", "1"))
        self.assertIn("no_host_root", codes(report))

    def test_a_debug_pod_counts_alone_or_with_the_nodes_collector(self):
        options = ("--host-root", "/host", "-f", "json", "-n", "1", "db-0")
        (alone,) = json_lines(self.in_debug_pod(*options))
        self.machine.run("systemd-run -qu collector cgperf serve; until [ -S /run/cgperf/socket ]; do sleep 1; done")
        self.addCleanup(self.machine.run, "systemctl stop collector")
        (shared,) = json_lines(self.in_debug_pod(*options))
        self.assertEqual((alone["shared"], shared["shared"]), (False, True), shared["warnings"])
        for report in (alone, shared):
            self.assertEqual((report["backend"], report["cgroups"][0]["name"]), ("bpf", "default/db-0"))
            self.assertNotIn("no_host_root", codes(report))

    def test_diff_pairs_the_pods_of_a_rollout(self):
        record = "cgperf record --duration 4s -o /tmp/{}.cgperf"
        old = self.cgroups(self.pod("web"))[0]
        self.machine.run(record.format("before"))
        self.cluster.kubectl("rollout", "restart", "deployment/web")
        self.machine.run(f"while [ -d /sys/fs/cgroup{old} ]; do sleep 2; done", 900)
        self.machine.run(record.format("after"))
        (diff,) = json_lines(self.machine.run("cgperf diff -f json /tmp/before.cgperf /tmp/after.cgperf"))
        (pair,) = (each for each in diff["cgroups"] if each["name"] == "default/web")
        self.assertEqual(pair["match"], "workload")
        self.assertGreater(min(pair["before"]["cpu_ns"], pair["after"]["cpu_ns"]), 0)
