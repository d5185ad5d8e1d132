"""A real Kubernetes of one node. The kubelet and containerd run in a Machine; etcd, the API server,
the controller manager and the scheduler run on the host's loopback, where they need no emulation.

    with Cluster() as cluster:
        cluster.apply({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web"}, "spec": pod_spec()})
        cluster.kubectl("wait", "--for=condition=Ready", "pod/web", "--timeout=300s")
        cluster.load_image(BUILD / "some-image.tar")
        cluster.machine.run("cgperf -n 1 web")

Nothing can be pulled: IMAGE holds busybox and `work`. With `cluster.environment` added to its
own, any program finds kubectl and the cluster. There is no DNS and no kube-proxy.
"""

import hashlib
import io
import json
import os
import secrets
import subprocess
import tarfile
import time
from pathlib import Path
from typing import Optional, Sequence

from .machine import ADDRESS, Machine, fetch
from .metrics import free_port
from .program import Json

# The API server reaches the kubelet by the node's name.
NODE = "localhost"
IMAGE = "localhost/work:1"
CONTAINERD = f"""version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{IMAGE}"
cni.bin_dir = "/usr/lib/cni"
containerd.runtimes.runc.runtime_type = "io.containerd.runc.v2"
containerd.runtimes.runc.options.SystemdCgroup = true
"""
POD_NETWORK = {
    "cniVersion": "1.0.0",
    "name": "pods",
    "plugins": [{"type": "ptp", "ipam": {"type": "host-local", "subnet": "10.244.0.0/24"}}],
}


def pod_spec(*command: str, name: str = "main") -> Json:
    """One container of IMAGE, which sleeps if it has no command."""
    container = {"name": name, "image": IMAGE, "command": list(command)}
    return {"containers": [container], "terminationGracePeriodSeconds": 0}


def write_image(root_file_system: Path, path: Path) -> None:
    """IMAGE, as `docker save` would write it."""
    config = {
        "architecture": "amd64",
        "os": "linux",
        "config": {"Env": ["PATH=/bin"], "Cmd": ["sleep", "1000000"]},
        "rootfs": {"type": "layers", "diff_ids": ["sha256:" + hashlib.sha256(root_file_system.read_bytes()).hexdigest()]},
    }
    manifest = [{"Config": "config.json", "RepoTags": [IMAGE], "Layers": ["layer.tar"]}]
    with tarfile.open(path, "w") as tar:
        tar.add(root_file_system, "layer.tar")
        for name, value in (("config.json", config), ("manifest.json", manifest)):
            member, data = tarfile.TarInfo(name), json.dumps(value).encode()
            member.size = len(data)
            tar.addfile(member, io.BytesIO(data))


class Cluster:
    def __init__(self, forwarded: Sequence[int] = ()) -> None:
        self._programs = fetch("kubernetes")
        self._api_port, self._kubelet_port = free_port(), free_port()
        self.machine = Machine([self._kubelet_port, *forwarded])
        self.kubeconfig = self.machine.directory / "kubeconfig"
        self.environment = {
            "KUBECONFIG": str(self.kubeconfig),
            "KUBECACHEDIR": str(self.machine.directory / "kubectl-cache"),
            "PATH": f"{self._programs}:{os.environ['PATH']}",
        }

    def __enter__(self) -> "Cluster":
        self.machine.__enter__()
        try:
            self._start_control_plane()
            self._start_node()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.machine.__exit__()

    def kubectl(self, *arguments: object, stdin: Optional[str] = None) -> str:
        command = ["kubectl", *map(str, arguments)]
        result = subprocess.run(
            command, env=os.environ | self.environment, input=stdin or "", capture_output=True, text=True, check=False
        )
        if result.returncode != 0:
            raise AssertionError(f"{command} ended with {result.returncode}:\n{result.stdout}{result.stderr}")
        return result.stdout

    def get(self, *arguments: object) -> Json:
        return json.loads(self.kubectl("get", "-o", "json", *arguments))

    def apply(self, *objects: Json) -> None:
        self.kubectl("apply", "-f", "-", stdin="\n".join(map(json.dumps, objects)))

    def load_image(self, archive: Path) -> None:
        """Gives the node an OCI or Docker archive."""
        self.machine.put(archive, to="/root/images")
        self.machine.run(f"ctr -n k8s.io images import /root/images/{archive.name}")

    def _await(self, *arguments: object) -> None:
        """Repeats a kubectl command until it succeeds."""
        deadline = time.monotonic() + 400
        while True:
            try:
                self.kubectl(*arguments)
                return
            except AssertionError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(2)

    def _start_control_plane(self) -> None:
        directory, token = self.machine.directory, secrets.token_hex()
        etcd, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        subprocess.run(
            "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=cluster -addext subjectAltName=IP:127.0.0.1"
            " -keyout cluster.key -out cluster.crt".split(),
            cwd=directory, capture_output=True, check=True,
        )
        (directory / "tokens").write_text(f"{token},admin,admin,system:masters\n")
        server = {"server": f"https://127.0.0.1:{self._api_port}", "certificate-authority": "cluster.crt"}
        self.kubeconfig.write_text(json.dumps({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": server}],
            "users": [{"name": "admin", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "admin"}}],
            "current-context": "test",
        }))
        self.machine.spawn(
            self._programs / "etcd", "--data-dir=etcd", f"--listen-client-urls={etcd}",
            f"--advertise-client-urls={etcd}", f"--listen-peer-urls={peer}",
        )
        self.machine.spawn(
            self._programs / "kube-apiserver", f"--etcd-servers={etcd}", "--bind-address=127.0.0.1",
            f"--secure-port={self._api_port}", f"--advertise-address={ADDRESS}", "--endpoint-reconciler-type=none",
            "--tls-cert-file=cluster.crt", "--tls-private-key-file=cluster.key", "--token-auth-file=tokens",
            "--service-account-issuer=test", "--service-account-key-file=cluster.crt",
            "--service-account-signing-key-file=cluster.key", "--service-cluster-ip-range=10.96.0.0/24",
            "--kubelet-client-certificate=cluster.crt", "--kubelet-client-key=cluster.key",
            "--kubelet-preferred-address-types=Hostname", "--authorization-mode=RBAC", "--allow-privileged",
        )
        self._await("get", "--raw=/readyz")
        common = (f"--kubeconfig={self.kubeconfig}", "--secure-port=0", "--leader-elect=false")
        self.machine.spawn(self._programs / "kube-scheduler", *common)
        self.machine.spawn(
            self._programs / "kube-controller-manager", *common, "--root-ca-file=cluster.crt",
            "--node-monitor-grace-period=1h", "--flex-volume-plugin-dir=volume-plugins",
        )

    def _start_node(self) -> None:
        directory = self.machine.directory
        (directory / "kubelet.json").write_text(json.dumps({
            "apiVersion": "kubelet.config.k8s.io/v1beta1",
            "kind": "KubeletConfiguration",
            "port": self._kubelet_port,
            "cgroupDriver": "systemd",
            "authentication": {"x509": {"clientCAFile": "cluster.crt"}, "webhook": {"enabled": False}},
            "authorization": {"mode": "AlwaysAllow"},
            "staticPodPath": "/etc/kubernetes/manifests",
            "makeIPTablesUtilChains": False,
            "localStorageCapacityIsolation": False,
            "runtimeRequestTimeout": "10m",
        }))
        self.machine.put(self.kubeconfig, directory / "cluster.crt", directory / "kubelet.json", to="/etc/kubernetes")
        self.machine.offer(self._api_port)
        self.machine.run(f"""
            mkdir -p /etc/cni/net.d /etc/kubernetes/manifests
            echo '{json.dumps(POD_NETWORK)}' >/etc/cni/net.d/10-pods.conflist
            echo '{CONTAINERD}' >/etc/containerd/config.toml
            systemctl start containerd
            systemd-run -qu kubelet kubelet --config=/etc/kubernetes/kubelet.json --housekeeping-interval=1m \\
                --kubeconfig=/etc/kubernetes/kubeconfig --hostname-override={NODE} --node-ip={ADDRESS}
        """)
        write_image(directory / "image.tar", directory / "work.tar")
        self.load_image(directory / "work.tar")
        self._await("wait", "--for=condition=Ready", f"node/{NODE}")
        self._await("get", "serviceaccount/default")
