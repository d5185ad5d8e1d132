"""Whole stacks without frame pointers, and the places that names come from, on the real kernel."""

import os
import re
import secrets
import shutil
import subprocess
import time
from pathlib import Path

from support import Background, Reports, cgperf, row, wait_until, workload
from support.folded import ProfileCase

CALLERS, JIT = workload("callers"), workload("jit")
PLAIN = "outer;uneven;[^;]*qsort.*;compare;spin"

# A function with neither a size nor a type, after which comes one with no name at all.
ASSEMBLY = r"""
#include <time.h>
void countdown(long count), nameless(long count);
#ifdef __aarch64__
#define LOOP "1: subs x0, x0, 1\n bne 1b\n ret\n"
#else
#define LOOP "1: dec %rdi\n jnz 1b\n ret\n"
#endif
__asm__(".text\n countdown:\n .cfi_startproc\n" DAMAGE "\n" LOOP ".cfi_endproc\n"
	"nameless:\n .cfi_startproc\n" LOOP ".cfi_endproc\n");
int main(void)
{
	while (clock() < CLOCKS_PER_SEC * 4 / 10) {
		countdown(1000000);
		nameless(1000000);
	}
}
"""
# Call frame instructions: an endless expression, a huge register number, and states never restored.
LOOPING_RULE = ".cfi_escape 0x16, 3, 3, 0x2f, 0xfd, 0xff"
DAMAGES = {
    "slow": rf".rept 200000\n .cfi_escape 0x0a, 0x0b\n .endr\n {LOOPING_RULE}",
    "wide": ".cfi_escape 0x07, 0x80, 0x80, 0x80, 0x30",
    "greedy": r".cfi_escape 0x07, 0x80, 0x80, 0x10\n .rept 9999\n .cfi_escape 0x0a\n .endr",
}


class Callers(ProfileCase):
    def shell(self, script):
        subprocess.run(["sh", "-ec", script], cwd=self.directory, check=True)

    def assemble(self, name, damage=""):
        build = ["cc", "-O2", f'-DDAMAGE="{damage}"', "-xc", "-", "-o", self.directory / name]
        subprocess.run(build, input=ASSEMBLY, text=True, check=True)

    def assert_mostly(self, profile, pattern, comm):
        self.assertGreater(profile.count(comm=comm), 50, profile.text)
        self.assertGreater(profile.percent_under(pattern, comm), 90, profile.text)

    def test_stacks_are_whole_through_libc_signals_threads_and_past_the_copy(self):
        expected = {
            "plain": f"_start;.*;main;{PLAIN}",
            "signal": "main;outer;.*;on_signal;spin",
            "thread": f"[^;]+;{PLAIN}",
            "deep": "main(;descend){40};spin",
        }
        profile = self.profile("; ".join(f"ln -s {CALLERS} {how}; ./{how} 300 {how}" for how in expected))
        self.assertNotIn("frame pointers", self.stderr)
        for how, pattern in expected.items():
            with self.subTest(how):
                self.assert_mostly(profile, pattern, how)

    def test_names_come_from_a_debug_link_and_from_mini_debug_info(self):
        self.shell(
            f"""mkdir .debug; objcopy -R .note.gnu.build-id {CALLERS} no-id
            objcopy --only-keep-debug {CALLERS} id.debug; objcopy --only-keep-debug no-id .debug/crc.debug
            objcopy -S --add-gnu-debuglink=id.debug {CALLERS} by-id
            objcopy -S --add-gnu-debuglink=.debug/crc.debug no-id by-crc
            cp .debug/crc.debug stale.debug; objcopy -S --add-gnu-debuglink=stale.debug no-id stale
            echo >>stale.debug
            xz -k id.debug; objcopy -S --add-section .gnu_debugdata=id.debug.xz {CALLERS} mini
            chmod -R a+rX ."""
        )
        profile = self.profile("for each in by-id by-crc stale mini; do ./$each 150 plain; done")
        for comm in ("by-id", "by-crc", "mini"):
            self.assert_mostly(profile, PLAIN, comm)
        self.assert_mostly(profile, r"stale\+0x\w+ under \w*(qsort|msort)[^;]*", "stale")

    def test_a_symbol_without_a_size_ends_at_the_next_function(self):
        self.assemble("app")
        self.shell("strip -N nameless app")
        profile = self.profile("./app")
        self.assertAlmostEqual(profile.percent_under("main;countdown", "app"), 50, delta=20, msg=profile.text)
        self.assertAlmostEqual(profile.percent_under(r"main;app\+0x\w+ under main", "app"), 50, delta=20, msg=profile.text)

    def test_a_hostile_unwind_table_costs_only_that_files_callers(self):
        for name, damage in DAMAGES.items():
            self.assemble(name, damage)
        began = time.monotonic()
        profile = self.profile(f"for bad in {' '.join(DAMAGES)}; do ./$bad & done; {CALLERS} 600 plain; wait")
        self.assertLess(time.monotonic() - began, 20)
        self.assertRegex(self.stderr, r"the unwind table of \S+/(slow|greedy|wide) is damaged or too slow")
        self.assert_mostly(profile, f"main;{PLAIN}", "callers")
        for name in DAMAGES:
            self.assert_mostly(profile, "countdown|nameless", name)

    def test_the_copy_of_a_stack_is_in_no_output_and_no_core_dump(self):
        secret = secrets.token_hex(16)
        self.box.spawn(CALLERS, 60000, "plain", env=os.environ | {"SECRET": secret})
        recording = self.directory / "recording"
        with Background("record", self.box.path, "--by", "function", "-d", "0.2", "-o", recording) as recorder:
            process = Path(f"/proc/{recorder.process.pid}")
            wait_until(lambda: any(True for _ in self.holders(process, secret)), "a copy of the stack")
            time.sleep(1)
            for flags in self.holders(process, secret):
                self.assertIn("dd", flags)
        replayed = cgperf("replay", recording, "--by", "function", "-f", "folded").stdout
        self.assertIn(";compare;spin", replayed)
        contents = subprocess.check_output(["zstd", "-dc", recording])
        self.assertIn(b"compare", contents)
        self.assertNotIn(secret[:16].encode(), contents)

    @staticmethod
    def holders(process, secret):
        """The flags of each mapping that holds it. The vast ones are a sanitizer's."""
        mappings = re.findall(r"(?ms)^(\w+)-(\w+) rw.*?^VmFlags: (.*?)$", (process / "smaps").read_text())
        with open(process / "mem", "rb", buffering=0) as memory:
            for start, end, flags in mappings:
                size = int(end, 16) - int(start, 16)
                try:
                    if size <= 64 << 20 and secret.encode() in os.pread(memory.fileno(), size, int(start, 16)):
                        yield flags.split()
                except OSError:
                    continue

    def test_every_short_interval_has_stacks(self):
        self.box.spawn(CALLERS, 60000, "plain")
        with Reports(self.box.path, "--by", "function", "-d", "0.2") as reports:
            wait_until(lambda: row(reports.next(), self.box.path)["functions"], "the first stacks")
            reports.wait_for_lines(len(reports.lines) + 12)
            latest = reports.received()[-8:]
        self.assertGreaterEqual(sum(bool(row(report, self.box.path)["functions"]) for report in latest), 7)

    def test_without_locked_memory_it_says_so_and_follows_frame_pointers(self):
        limited = ("prlimit", "--memlock=0", "setpriv", "--bounding-set=-ipc_lock", "--inh-caps=-ipc_lock")
        profile = self.profile(f"{CALLERS} 200 deep", prefix=limited)
        self.assertIn("ulimit -l", self.stderr)
        self.assert_mostly(profile, "main(;descend){39};spin", "callers")

    def test_a_runtime_is_given_its_hint_only_while_names_are_missing(self):
        node = shutil.copy(JIT, self.directory / "node")
        process = self.box.spawn(node, 60000, self.directory / "map")
        self.profile("sleep 0.5")
        self.assertIn("--perf-basic-prof", self.stderr)
        self.addCleanup(os.unlink, shutil.copy(self.directory / "map", f"/tmp/perf-{process.pid}.map"))
        self.assertGreater(self.profile("sleep 0.5").count("first tier"), 10)
        self.assertNotIn("--perf-basic-prof", self.stderr)
