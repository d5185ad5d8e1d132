"""The shipped unit, run by this machine's systemd in a guest, where perf_event_paranoid is 3."""

import glob
import os
import shutil
import unittest

from support import ROOT, run_in_guest
from support.metrics import Page
from support.program import private_directory

CONTAINER = "c0ffee" * 10 + "c0de"
SCRIPT = f"""
mkdir -p /new && mount -t tmpfs -o mode=755 none /new && cp -a /bin /lib* /etc /root /new && cd /new
mkdir -p dev proc run sys tmp usr/bin var/tmp etc/systemd/system
cp root/cgperf usr/bin && cp root/cgperf.service etc/systemd/system && cp root/libsystemd-* lib
echo 0123456789abcdef0123456789abcdef >etc/machine-id
printf '[Unit]\\n' | tee etc/systemd/system/sysinit.target >etc/systemd/system/basic.target
cat >etc/systemd/system/check.service <<END
[Unit]
Wants=cgperf.service
After=cgperf.service
SuccessAction=exit-force
FailureAction=exit-force
[Service]
Type=oneshot
Environment=PATH=/root:/bin
ExecStart=/bin/sh /root/check
StandardOutput=file:/out
END
mkdir etc/default && echo 'ARGS=--listen 19464 -d 0.2 --record /var/lib/cgperf' >etc/default/cgperf

# A rootless container, whose name only its user may read.
echo ann:x:1000:1000::/home/ann:/bin/sh >>etc/passwd
files=home/ann/.local/share/docker/containers/{CONTAINER}
mkdir -p $files && echo '{{"Name": "/shop"}}' >$files/config.v2.json
chown -R 1000:1000 home/ann && chmod 700 home/ann

cat >root/check <<'END'
section() {{ printf '\\n@@section %s\\n' "$1"; }}
scrape() {{ wget -qO- http://127.0.0.1:19464/metrics; }}
until scrape >/dev/null 2>&1; do sleep 0.2; done
shop=/sys/fs/cgroup/user.slice/user-1000.slice/user@1000.service/docker-{CONTAINER}.scope
mkdir -p $shop && sleep 1 && work --cgroup $shop touch 10000 && sleep 1
section metrics; scrape
process=/proc/$(cat /sys/fs/cgroup/system.slice/cgperf.service/cgroup.procs)
section status; cat $process/status
section writable
for each in /etc /home/ann /run /run/cgperf /sys/fs/cgroup /usr/bin /var/lib /var/lib/cgperf; do
    if rmdir $(mktemp -dp $process/root$each 2>/dev/null) 2>/dev/null; then echo $each; fi
done
section paranoid; cat /proc/sys/kernel/perf_event_paranoid
section recordings; ls /var/lib/cgperf
cgperf -b -f json --by function >/reports &
for try in $(seq 80); do
    work --cgroup $shop spin 50 && work --cgroup $shop touch 2000 && sleep 0.5
    if grep -q handle_mm_fault /reports; then break; fi
done
kill $! && wait $!
section viewer; cat /reports
END

for each in dev sys; do mount -o rbind /$each $each; done
unshare -mpf sh -c 'mount -t proc none proc && mount -o move . / &&
    container=test exec chroot . /root/systemd --unit=check.service --log-target=console' || true
cat out
"""


class Unit(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        files = private_directory()
        # The guest gets the libraries of what is executable.
        for path in ("/lib/systemd/systemd", *glob.glob("/usr/lib/*/systemd/libsystemd-*.so")):
            os.chmod(shutil.copy(path, files), 0o755)
        shutil.copy(ROOT / "packaging/cgperf.service", files)
        cls.guest = run_in_guest(SCRIPT, arch="amd64", add=[files], timeout=150)

    def test_it_counts_with_bpf_and_names_containers(self):
        self.assertEqual(self.guest["paranoid"].strip(), "3")
        page = Page(self.guest["metrics"])
        self.assertEqual(page.values("cgperf_info", backend="bpf"), [1])
        self.assertAlmostEqual(page.sum("cgperf_events_total", workload="shop"), 10050, delta=50)

    def test_it_is_confined(self):
        status = dict(line.split(":\t", 1) for line in self.guest["status"].splitlines())
        self.assertEqual((status["Seccomp"], status["NoNewPrivs"]), ("2", "1"))
        self.assertEqual(bin(int(status["CapEff"], 16)).count("1"), 10)
        self.assertEqual(self.guest["writable"].split(), ["/run/cgperf", "/var/lib/cgperf"])

    def test_it_records(self):
        self.assertRegex(self.guest["recordings"], r"cgperf-.*\.cgperf")

    def test_a_viewer_gets_the_names_of_functions(self):
        reports = self.guest.reports("viewer")
        functions = [each for one in reports for each in one["cgroups"][0].get("functions", [])]
        self.assertTrue(all(one["shared"] for one in reports))
        self.assertLessEqual({"touch", "handle_mm_fault"}, {each["name"] for each in functions})
