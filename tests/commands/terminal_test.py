"""What the commands show to a person at a terminal, and not to a pipe."""
import ctypes
import fcntl
import os
import pty
import re
import struct
import subprocess
import tempfile
import termios
import unittest
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("D4R_BUILD", SOURCE / "build")).resolve() / "bin"
FULL, LEAN = (SOURCE / f"tests/released/version1/{name}.d4r" for name in ("full", "lean"))


def has_cuda_driver():
    try:
        return bool(ctypes.CDLL("libcuda.so.1"))
    except OSError:
        return False


class Terminal(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)
        self.environment = {**os.environ, "TERM": "xterm", "D4R_CACHE": self.folder / "cache"}

    def in_pipe(self, command, *words):
        return subprocess.run([BIN / command, *words], cwd=self.folder, env=self.environment, capture_output=True)

    def on_terminal(self, command, *words):
        ours, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
        process = subprocess.Popen([BIN / command, *words], cwd=self.folder, env=self.environment,
                                   stdout=theirs, stderr=theirs)
        os.close(theirs)
        shown = b""
        with open(ours, "rb", buffering=0) as terminal:
            try:
                while part := terminal.read(65536):
                    shown += part
            except OSError:
                pass  # how a pseudo-terminal ends
        self.assertEqual(process.wait(), 0, shown)
        return shown.decode().replace("\r\n", "\n")

    def test_long_work_shows_progress_and_leaves_none_behind(self):
        for activity, *words in [
                ("launches", "d4r-replay", FULL, "--backend", "cpu"),
                ("regenerating", "d4r-replay", LEAN, "--backend", "cpu"),
                ("compared", "d4r-compare", FULL, LEAN),
                ("chunks", "d4r-archive", "verify", FULL),
                ("launches", "d4r-archive", "extract", FULL),
                ("tracing", "d4r-archive", "slice", FULL, "--trim", "--launch", "1", "-o", "slice.d4r"),
                ("launches", "d4r-archive", "expand", LEAN, "-o", "full.d4r"),
                ("launches", "d4r-archive", "rewrite", FULL, "--inputs", "-o", "seeded.d4r"),
                ("launches", "d4r-archive", "export", FULL, "-o", "dumps"),
                ("launches", "d4r-archive", "import", "dumps", "-o", "imported.d4r"),
                ("stages", "d4r-archive", "export-model", FULL),
                ("modules", "d4r-ptx", "extract", FULL),
                ("launches", "d4r-ptx", "stats", FULL),
                ("kernels", "d4r-ptx", "translate", FULL)]:
            with self.subTest(words[:2]):
                shown = self.on_terminal(*words)
                self.assertRegex(shown, rf"\] \d+/\d+ {activity}")
                self.assertNotRegex(re.sub(r".*\r\x1b\[K", "", shown), r"\[=* *\]")

    def test_a_pipe_gets_neither_progress_nor_colour(self):
        result = self.in_pipe("d4r-compare", FULL, LEAN)
        self.assertIn(b"PASS", result.stdout)
        self.assertNotRegex(result.stdout + result.stderr, b"[\r\x1b]")

    def test_the_options_of_a_help_fit_the_window(self):
        options = self.on_terminal("d4r-replay", "--help").partition("Options:")[2].partition("Exit status")[0]
        self.assertIn("--chained", options)
        self.assertEqual([line for line in options.splitlines() if len(line) > 80], [])

    @unittest.skipIf(has_cuda_driver(), "this machine has a CUDA driver")
    def test_a_capture_with_no_driver_names_the_way_out(self):
        self.assertIn(b"--driver cpu", self.in_pipe("d4r-capture", "--", "true").stderr)
        self.assertNotIn(b"--driver cpu", self.in_pipe("d4r-capture", "--driver", "cpu", "--", "true").stderr)


if __name__ == "__main__":
    unittest.main()
