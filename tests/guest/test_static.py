"""The static file, copied to a host that has only busybox: no library, terminfo or locale."""

import json
import re
import subprocess
import unittest
from pathlib import Path

from support import BUILD, Terminal
from support.guest import VMRUN
from support.program import private_directory

BOOT_SECONDS = 120
# A terminal from vmrun comes with terminfo and a locale, so those go first.
SCRIPT = r"""
rm -rf /lib/terminfo /usr
echo "files: $(find / -xdev -type f | sort | xargs)."
for name in shop/web batch; do
	mkdir -p /sys/fs/cgroup/$name
	sh -c "echo 0 >/sys/fs/cgroup/$name/cgroup.procs; while :; do sleep 0.1; done" &
done
cgperf -f json -d 0.5 /shop | sed -n 's/.*\("backend": *"[a-z-]*"\).*\("path": *"[^"]*"\).*/{\1,\2}/p'
cgperf serve -d 0.2 --listen 19464 2>/dev/null &
until wget -qO- http://127.0.0.1:19464/metrics 2>/dev/null | grep 'cpu_seconds.*shop/web'; do sleep 0.2; done
kill $! && wait $!
echo "ready"; read -r _
modes=$(stty -g)
TERM=unheard-of LANG=en_US.UTF-8 cgperf -d 0.5
echo "status $?"
[ "$(stty -g)" = "$modes" ] && echo "modes restored"
echo "snapshot rows: $(grep -c 'batch\|shop' cgperf-*.txt)."
read -r _
"""


class Static(unittest.TestCase):
    def check(self, arch, program):
        sections = subprocess.check_output(["readelf", "-WS", program], text=True)
        self.assertNotRegex(sections, r"\.symtab|\.debug_|\.interp")
        script = Path(private_directory(), "script")
        script.write_text(SCRIPT)
        guest = [VMRUN, "--arch", arch, "--tty", "--timeout", 300, "--add", program, "--add", script]
        with Terminal(command=[*guest, "--", "sh", "script"], size=(100, 30)) as screen:
            self.check_report(screen.wait_for("ready", BOOT_SECONDS))
            screen.keys("Enter")
            self.check_browser(screen)
            screen.keys("q")
            shell = screen.wait_for("snapshot rows")
            self.assertRegex(shell, r"status 0\nmodes restored\nsnapshot rows: [2-9]\.")
            self.assertEqual(screen.query("alternate_on"), "0")
            screen.keys("Enter")
            self.assertEqual(screen.wait_for_exit(BOOT_SECONDS), 0)

    def check_report(self, text):
        self.assertIn("files: /bin/busybox /etc/passwd /init /root/cgperf /root/script.", text)
        found = json.loads(re.search(r"\{.*\}", text)[0])
        self.assertEqual(found, {"backend": "bpf", "path": "/shop/web"})
        self.assertRegex(text, r'cgperf_cpu_seconds_total\{.*cgroup="/shop/web"')

    def check_browser(self, screen):
        tree = screen.wait_for(re.compile(r"batch +\d+\.\d"), BOOT_SECONDS)
        self.assertTrue(tree.isascii(), tree)
        self.assertIn("q quit", tree.splitlines()[-1])
        screen.keys("F1")
        screen.wait_for("Open a cgroup")
        screen.keys("Escape")
        screen.wait_until_gone("Open a cgroup")
        screen.keys("Home", "Down", "d")
        screen.wait_for(re.compile(r"/(batch|shop)\b"))
        screen.keys("d", "s")
        screen.wait_for("Saved /root/cgperf-")
        screen.type("/web\r")
        screen.wait_until_gone("batch")

    def test_it_counts_and_browses_on_x86_64(self):
        self.check("amd64", BUILD / "static/cgperf")

    def test_it_counts_and_browses_on_arm64(self):
        self.check("arm64", BUILD / "arm64/static/cgperf")
