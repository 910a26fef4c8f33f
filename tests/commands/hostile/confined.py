"""Runs the commands in a scratch folder, under caps on memory, processor time and the size of files."""
import os
import resource
import signal
import subprocess
import tempfile
import unittest
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("D4R_BUILD", SOURCE / "build")).resolve()
PTX_HEADER = ".version 8.0 .target sm_80 .address_size 64\n"


class ConfinedTest(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.root = Path(scratch.name)
        self.folder = self.root / "far" / "down" / "here"
        self.folder.mkdir(parents=True)
        (self.root / "tmp").mkdir()

    def make_archives(self):
        subprocess.run([BUILD / "tests/programs/hostile_archives"], cwd=self.folder, check=True)

    def write(self, name, contents):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return name

    def files(self, folder=None):
        return {path: path.read_bytes() for path in (folder or self.folder).rglob("*") if path.is_file()}

    def run_command(self, line, status=None, megabytes=1024, file_bytes=1 << 30):
        """Gives all that it printed. A list may hold words with spaces. With no status, it must only not crash."""
        def confine():
            # Two processors, since each thread reserves address space.
            os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            for limit, most in ((resource.RLIMIT_AS, megabytes << 20), (resource.RLIMIT_CPU, 20),
                                (resource.RLIMIT_FSIZE, file_bytes), (resource.RLIMIT_CORE, 0)):
                resource.setrlimit(limit, (most, most))

        words = line.split() if isinstance(line, str) else [str(word) for word in line]
        environment = {**os.environ, "TMPDIR": str(self.root / "tmp"), "D4R_CACHE": str(self.root / "tmp")}
        result = subprocess.run([BUILD / "bin" / words[0], *words[1:]], cwd=self.folder, env=environment,
                                stdout=subprocess.PIPE, stderr=subprocess.STDOUT, preexec_fn=confine)
        said = result.stdout.decode(errors="replace")
        self.assertIn(result.returncode, (0, 1, 2) if status is None else (status,), f"{words}\n{said}"[:2000])
        return said

    def refused(self, line, reason, status=2, **caps):
        with self.subTest(str(line)[:100], reason=reason):
            self.assertIn(reason, self.run_command(line, status, **caps)[:100000])
