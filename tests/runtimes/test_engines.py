"""Real Docker, Podman, LXC and nspawn, in one guest. Each container's cgroup is asked of its runtime."""

import shlex
import unittest
from pathlib import PurePosixPath

from support import json_lines
from support.guest import GuestRun
from support.machine import Machine
from support.metrics import Page
from support.naming import capture, names_of

PRELUDE = """
section() { printf '\\n@@section %s\\n' "$1"; }
cgroup_of() { section "$1"; sed s/^0::// "/proc/$2/cgroup"; }
as_ann() { systemd-run -qP --user -M ann@ -p KillMode=process "$@"; }
moved_docker() { docker -H unix:///run/moved.sock "$@"; }
transient_podman() { podman --transient-store "$@"; }
ann_podman() { as_ann podman "$@"; }
ann_transient_podman() { as_ann podman --transient-store "$@"; }
# start KEY ENGINE ARGUMENT...
start() {
    id=$($2 run -d --network=none "${@:3}")
    cgroup_of "$1" "$($2 inspect -f '{{.State.Pid}}' "$id")"
}
SLEEP='sleep 1000000'
BUSY='while sleep 1; do :; done'
"""

DOCKER = """
echo '{"bridge": "none", "iptables": false}' >/etc/docker/daemon.json
systemctl start containerd docker
docker import /root/image.tar work >&2
start web docker --name web work $SLEEP
start docker-twin docker --name twin work $SLEEP
start docker-renamed docker --name draft work $SLEEP

systemd-run -q -p Type=notify -p Delegate=yes -u moved-docker dockerd --data-root /srv/docker --userns-remap default \\
    -H unix:///run/moved.sock --pidfile /run/moved.pid --exec-root /run/moved --exec-opt native.cgroupdriver=cgroupfs
moved_docker import /root/image.tar work >&2
start moved moved_docker --name moved work $SLEEP
"""

PODMAN = """
podman import -q -c 'CMD ["sleep", "1000000"]' /root/image.tar work >&2
start db podman --name db work sh -c "$BUSY"
start podman-twin podman --name twin work
start podman-renamed podman --name sketch work
podman pod create --name shop --infra-image work --infra-command "$SLEEP" --network=none >&2
id=$(podman run -d --pod shop --name cart work)
cgroup_of cart "$(podman inspect -f '{{.State.Pid}}' $id)"
start transient transient_podman --name fleeting work

loginctl enable-linger ann && systemctl start user@1000
cp /root/image.tar /home/ann && ann_podman import -q image.tar work >&2
start rootless ann_podman --name toy work $SLEEP
start rootless-transient ann_transient_podman --name trinket work $SLEEP
ann_podman pod create --name toybox --infra=false >&2
start rootless-member ann_podman --pod toybox --name puzzle work $SLEEP
"""

MACHINES = """
for name in lxc/box/rootfs machines/my-tent machines/hut; do
    mkdir -p /var/lib/$name && tar -xf /root/image.tar -C /var/lib/$name
done
printf '%s\\n' 'lxc.rootfs.path = /var/lib/lxc/box/rootfs' 'lxc.net.0.type = empty' \\
    'lxc.apparmor.profile = unconfined' "lxc.init.cmd = /bin/$SLEEP" >/var/lib/lxc/box/config
lxc-start box >/dev/null 2>&1
cgroup_of box "$(lxc-info -Hp box)"

mkdir -p /etc/systemd/nspawn
printf '%s\\n' '[Exec]' Boot=no PrivateUsers=no "Parameters=/bin/sh -c '$BUSY'" \\
    '[Network]' VirtualEthernet=no >/etc/systemd/nspawn/hut.nspawn
systemctl start systemd-nspawn@hut
systemd-run -q -p Type=notify systemd-nspawn -M my-tent /bin/$SLEEP
for name in hut my-tent; do cgroup_of $name "$(machinectl show -P Leader $name)"; done
"""

FILES = """/etc/passwd /etc/docker/daemon.json /{var/lib/docker,srv/docker/*}/containers/*/config.v2.json
/run/containerd/io.containerd.runtime.v2.task/moby-*/*/config.json /run/systemd/machines
/{var/lib,home/ann/.local/share}/containers/storage/{db.sql,overlay-containers/containers.json}
/run/{containers/storage,user/1000/containers}/overlay-containers/volatile-containers.json""".replace("\n", " ")


def parent(path: str) -> str:
    return str(PurePosixPath(path).parent)


class Engines(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.machine = cls.enterClassContext(Machine())
        output = "".join(cls.machine.run(PRELUDE + script, 900) for script in (DOCKER, PODMAN, MACHINES))
        cls.paths = {key: text.strip() for key, text in GuestRun(output).sections.items()}

    def selected(self, word: str) -> str:
        return self.machine.report(word)["cgroups"][0]["path"]

    def test_every_container_has_the_name_that_it_was_given(self):
        paths = self.paths
        expected = {
            paths["web"]: "web|docker|||web|web",
            paths["moved"]: "moved|docker|||moved|moved",
            parent(paths["db"]): "db|podman|||db|db",
            paths["db"]: "db/container|podman|||db|",
            parent(paths["db"]).replace("libpod-", "libpod-conmon-"): "db (conmon)|podman|||db|db/conmon",
            parent(paths["cart"]): "cart|podman|||cart|cart",
            parent(parent(paths["cart"])): "shop|podman||shop||shop",
            parent(paths["transient"]): "fleeting|podman|||fleeting|fleeting",
            parent(paths["rootless"]): "toy|podman|||toy|toy",
            parent(paths["rootless-transient"]): "trinket|podman|||trinket|trinket",
            parent(parent(paths["rootless-member"])): "toybox|podman||toybox||toybox",
            "/user.slice/user-1000.slice": "ann|systemd||||",
            paths["box"]: "box|lxc|||box|box",
            "/lxc.monitor.box": "box (monitor)|lxc|||box|box/monitor",
            parent(paths["hut"]): "hut|nspawn|||hut|hut",
            paths["hut"]: "hut/payload|nspawn|||hut|",
            parent(paths["my-tent"]): "my-tent|nspawn|||my-tent|my-tent",
            paths["my-tent"]: "my-tent/payload|nspawn|||my-tent|",
        }
        self.maxDiff = None
        self.assertEqual(names_of(self.machine.report(), expected), expected)
        capture(self.machine, "engines", expected, FILES)

    def test_a_name_selects_the_container_and_not_its_helper(self):
        paths = self.paths
        for word, path in {
            "web": paths["web"],
            "db": parent(paths["db"]),
            "toy": parent(paths["rootless"]),
            "shop": parent(parent(paths["cart"])),
            "box": paths["box"],
            "'box (monitor)'": "/lxc.monitor.box",
            "hut": parent(paths["hut"]),
        }.items():
            with self.subTest(word):
                self.assertEqual(self.selected(word), path)

    def test_namesakes_are_listed_by_the_ids_that_their_runtimes_show(self):
        refusal = self.machine.attempt("cgperf -n 1 twin")
        self.assertEqual(refusal.returncode, 2)
        for engine, path in (("docker", self.paths["docker-twin"]), ("podman", parent(self.paths["podman-twin"]))):
            short_id = self.machine.run(f"{engine} ps -q -f name=twin").strip()
            self.assertIn(f"{short_id} ({engine} twin)", refusal.stderr)
            self.assertEqual(self.selected(short_id), path)

    def test_a_containers_cpu_time_is_its_own_workloads(self):
        page = Page(self.machine.run("""
            cgperf serve --listen 127.0.0.1:9464 -d 1 >/dev/null 2>&1 &
            until busybox wget -qO /dev/null 127.0.0.1:9464/metrics 2>/dev/null; do sleep 1; done
            sleep 8 && busybox wget -qO- 127.0.0.1:9464/metrics
            kill $! && wait
        """))
        for name in ("db", "hut"):
            self.assertGreater(page.sum("cgperf_cpu_seconds_total", cgroup=self.paths[name], workload=name), 0)

    def test_a_rename_is_followed(self):
        reports = json_lines(self.machine.run("""
            cgperf -b -f json -a -d 5 >/tmp/reports &
            until grep -q '"name":"sketch"' /tmp/reports; do sleep 1; done
            docker rename draft final && podman rename sketch painting
            sleep 45 && kill $! && wait
            cat /tmp/reports
        """))
        paths = (self.paths["docker-renamed"], parent(self.paths["podman-renamed"]), self.paths["podman-renamed"])
        titles = [[naming.split("|")[0] for naming in names_of(report, paths).values()] for report in reports]
        self.assertIn(["draft", "sketch", "sketch/container"], titles)
        self.assertEqual(titles[-1], ["final", "painting", "painting/container"])

    def test_in_a_container_it_asks_for_the_host_root_and_then_has_names(self):
        command = "docker run --rm --network=none --privileged --pid=host --cgroupns=host -v /:/host:ro work"
        script = "for each in '' '--host-root /host'; do /host/usr/local/bin/cgperf -f json -a -n 1 $each; done"
        without, given = json_lines(self.machine.run(f"{command} sh -c {shlex.quote(script)}"))
        self.assertIn("no_host_root", [warning["code"] for warning in without["warnings"]])
        self.assertNotIn("no_host_root", [warning["code"] for warning in given["warnings"]])
        self.assertEqual(names_of(given, [self.paths["web"]]), {self.paths["web"]: "web|docker|||web|web"})
