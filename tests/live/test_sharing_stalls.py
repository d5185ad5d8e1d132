"""No consumer holds up counting: not the collector's own output, nor a viewer of many files."""

import fcntl
import os
import pty
import select
import signal
import socket
import subprocess
import termios
import time

from support.host import CGPERF, wait_until
from support.program import Background, cgperf, environment, json_lines, report
from support.sharing import PAGES, SharingTest, faults


def fill(fd):
    """Leaves no room in a pipe, socket or terminal that nobody reads."""
    os.set_blocking(fd, False)
    for size in (4096, 1):
        try:
            while True:
                os.write(fd, b"\n" * size)
        except BlockingIOError:
            pass
    os.set_blocking(fd, True)


def read_for(fd, seconds):
    data, deadline = b"", time.monotonic() + seconds
    while select.select([fd], [], [], max(deadline - time.monotonic(), 0))[0]:
        if not (more := os.read(fd, 1 << 16)):
            break
        data += more
    return data


def read_to_the_end(fd, process):
    data = []
    wait_until(lambda: data.append(read_for(fd, 0.05)) or process.poll() is not None, "the exit")
    return b"".join(data) + read_for(fd, 0)


class StalledOutput(SharingTest):
    def ends(self, pair):
        for fd in pair:
            self.stack.callback(os.close, fd)
        return pair

    def collector(self, reader, writer, *arguments):
        """Returns once it has written something."""
        process = subprocess.Popen(
            [CGPERF, *arguments, *self.options, "-d", "0.1", self.box.path],
            env=environment({"TERM": "xterm"}),
            stdin=writer if os.isatty(writer) else subprocess.DEVNULL,
            stdout=writer,
        )
        self.stack.callback(process.wait)
        self.stack.callback(process.kill)
        self.assertTrue(select.select([reader], [], [], 30)[0])
        return process

    def assert_a_recording_loses_nothing(self, stall):
        file = os.path.join(self.directory, "recording")
        with Background("record", "-o", file, *self.options, "-d", 0.1) as recorder:
            wait_until(lambda: os.path.exists(file), "the recording")
            stall()
            time.sleep(0.3)
            work = self.box.child("work")
            work.work("touch", PAGES).wait()
            work.work("spin", 200).wait()
            self.assertEqual(recorder.stop(), 0)
        reports = json_lines(cgperf("replay", file, "-b", "-f", "json").stdout)
        self.assertEqual({(each["shared"], each["gap"]) for each in reports}, {(True, False)})
        self.assert_faults(faults(reports, work.path), PAGES, reports)
        return work

    def assert_own_reports_lose_nothing(self, reader, writer, stall, resume=lambda: None):
        process = self.collector(reader, writer, "-b", "-f", "json")
        work = self.assert_a_recording_loses_nothing(stall)
        resume()
        output = b""
        while output.count(b"}\n") < 3 or work.path.encode() not in output:
            output += read_for(reader, 0.05).replace(b"\r", b"")
            self.assertIsNone(process.poll())
        process.terminate()
        output += read_to_the_end(reader, process)
        # The line ends that filled the stream may have come in the middle of a report.
        joined = output.translate(None, b"\r\n").decode()
        reports = json_lines(joined.replace('{"schema"', '\n{"schema"'))
        self.assert_faults(faults(reports, work.path), PAGES, reports)

    def test_reports_to_a_full_pipe(self):
        reader, writer = self.ends(os.pipe())
        fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096)
        self.assert_own_reports_lose_nothing(reader, writer, lambda: fill(writer))

    def test_reports_to_a_full_socket(self):
        reader, writer = self.ends([each.detach() for each in socket.socketpair()])
        self.assert_own_reports_lose_nothing(reader, writer, lambda: fill(writer))

    def test_reports_to_a_terminal_after_ctrl_s(self):
        master, slave = self.ends(pty.openpty())
        self.assert_own_reports_lose_nothing(
            master, slave, lambda: os.write(master, b"\x13"), lambda: os.write(master, b"\x11")
        )

    def test_a_recording_to_a_full_pipe(self):
        reader, writer = self.ends(os.pipe())
        self.collector(reader, writer, "record", "-o", "-")
        self.assert_a_recording_loses_nothing(lambda: fill(writer))

    def browser(self):
        master, slave = self.ends(pty.openpty())
        termios.tcsetwinsize(slave, (24, 100))
        return master, slave, self.collector(master, slave)

    def test_the_browser_after_ctrl_s_and_it_draws_again_after_ctrl_q(self):
        master, _, process = self.browser()
        self.assert_a_recording_loses_nothing(lambda: os.write(master, b"\x13"))
        self.assertNotIn(b"work", read_for(master, 0))
        os.write(master, b"\x11")
        wait_until(lambda: b"work" in read_for(master, 0.2), "the new row")
        os.write(master, b"q")
        read_to_the_end(master, process)
        self.assertEqual(process.returncode, 0)

    def test_the_browser_on_a_connection_that_has_stalled(self):
        _, slave, process = self.browser()
        self.assert_a_recording_loses_nothing(lambda: fill(slave))
        process.send_signal(signal.SIGTERM)
        wait_until(lambda: not os.path.exists(self.socket), "it to let another take over")


class ManyFiles(SharingTest):
    def test_a_report_read_in_slices_is_whole_beside_a_busy_viewer(self):
        """It has more readings than the collector sends in one part."""
        columns = ["cpu_pressure_pct", "memory_pressure_pct", "io_pressure_pct"]
        many = self.box.child("many")
        paths = {many.child(f"c{i}").path for i in range(3000)}
        self.viewer()
        self.viewer(0.1)
        result = report(*self.options, "-a", "-d", 0.1, "-c", ",".join(columns), many.path)
        self.assertEqual((result["shared"], result["gap"]), (True, False))
        # No task has ever been in them, so none can have stalled.
        read = {
            each["path"]
            for each in result["cgroups"]
            if [each["metrics"][column] for column in columns] == [0, 0, 0]
        }
        self.assertEqual(read, paths | {many.path})
