"""Installs the build, moves it to an awkward path, and uses it from there as a user and as another project would."""
import json
import os
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("D4R_BUILD", SOURCE / "build")).resolve()
CMAKE = Path(os.environ.get("CMAKE") or shutil.which("cmake"))
COMMANDS = sorted(file.name for file in (BUILD / "bin").iterdir())


def needs(*programs):
    return unittest.skipUnless(all(map(shutil.which, programs)), f"it needs {' and '.join(programs)}")


class ScratchTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        scratch = tempfile.TemporaryDirectory()
        cls.addClassCleanup(scratch.cleanup)
        cls.folder = Path(scratch.name)

    @classmethod
    def output_of(cls, *words, status=0, **variables):
        environment = {**os.environ, "HOME": cls.folder, "D4R_CACHE": cls.folder / "cache", **variables}
        result = subprocess.run(words, cwd=cls.folder, env=environment, capture_output=True, text=True, timeout=300)
        if result.returncode != status:
            raise AssertionError(f"{words} gave {result.returncode}:\n{result.stdout}{result.stderr}")
        return result.stdout


class Installed(ScratchTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.output_of(CMAKE, "--install", BUILD, "--prefix", cls.folder / "first")
        cls.prefix = (cls.folder / "first").rename(cls.folder / "moved to Zürich 東京")
        cls.bin = cls.prefix / "bin"
        cls.share = cls.prefix / "share"
        cls.output_of(cls.bin / "d4r-capture", "--driver", "cpu", "--frame-start", "exposure", "--",
                      cls.bin / "d4r-example", "--input", "37x23", "--frames", "2")

    def test_replays_the_example_on_its_own_driver(self):
        recording = json.loads(self.output_of(self.bin / "d4r-archive", "info", "run.d4r", "--json"))["recording"]
        self.assertIn(f"{self.prefix}/lib/d4r/cpu/libcuda.so.1", recording.values())
        self.assertIn("PASS: 26 launches", self.output_of(self.bin / "d4r-replay", "run.d4r", "--driver", "cpu"))

    def test_replays_the_ports_through_a_link_to_the_command(self):
        (self.folder / "link").symlink_to(self.bin / "d4r-replay")
        for port, selection in ("cuda", "--frames=2"), ("glsl", "--kernel=^adapt$"):
            engine = self.share / f"d4r/examples/engines/{port}/engine.json"
            self.assertIn("PASS", self.output_of("./link", "run.d4r", "--backend", "cpu", "--engine", engine,
                                                 "--require-native", selection))

    def test_the_vulkan_layer_is_loaded_from_there(self):
        script = 'exec "$0" run.d4r --backend vulkan --kernel "^adapt$" 2>&1'
        log = self.output_of(self.bin / "d4r-capture", "-o", "none.d4r", "--", "sh", "-c", script,
                             self.bin / "d4r-replay", LD_DEBUG="files")
        self.assertRegex(log, r"calling init: .*/libd4r-capture-vulkan\.so")

    def test_the_ports_can_be_sharded(self):
        engine = self.share / "d4r/examples/engines/glsl/engine.json"
        for shard in "1/2", "2/2":
            self.assertIn("PASS: 1 launch is", self.output_of(self.bin / "d4r-replay", "run.d4r", "--engine", engine,
                                                              "--kernel=^adapt$", "--shard", shard))

    def test_another_project_builds_against_the_package(self):
        self.output_of(CMAKE, "-S", self.share / "d4r/examples/reader", "-B", "consumer",
                       f"-DCMAKE_PREFIX_PATH={self.prefix}", f"-DARCHIVE={self.folder}/run.d4r",
                       "-DCMAKE_C_FLAGS=-std=c99 -Wall -Wextra -pedantic -Werror")
        self.output_of(CMAKE, "--build", "consumer")
        listing = self.output_of("consumer/list_writes", "run.d4r")
        self.assertIn("26 launches in 2 frames", listing)
        self.assertRegex(listing, r"launch 26, frame 2: sharpen\n  resource \d+ \(rgba16f\): [1-9]\d* bytes changed")
        self.output_of(CMAKE.with_name("ctest"), "--test-dir", "consumer", "--no-tests=error")
        report = json.loads((self.folder / "consumer/d4r-reports/replay.json").read_text())
        self.assertEqual((report["verdict"], len(report["launches"])), ("pass", 26))

    @needs("pkg-config")
    def test_pkg_config_finds_the_reader(self):
        (self.folder / "plain").symlink_to(self.prefix)
        flags = self.output_of("pkg-config", "--cflags", "--libs", "d4r-reader", PKG_CONFIG_PATH="plain/lib/pkgconfig")
        self.output_of("cc", self.share / "d4r/examples/reader/list_writes.c", *flags.split(), "-o", "listing")
        self.assertIn("26 launches", self.output_of("./listing", "run.d4r", LD_LIBRARY_PATH="plain/lib"))

    def test_the_reader_exports_its_header_and_nothing_else(self):
        declared = re.findall(r"^\w.*\b(d4r_\w+)\(", (self.prefix / "include/d4r/reader.h").read_text(), re.M)
        symbols = self.output_of("nm", "-D", "--defined-only", self.prefix / "lib/libd4r-reader.so.1")
        self.assertCountEqual(re.findall(r" [^A] (\w+)", symbols), declared)

    def test_holds_the_product_and_no_more(self):
        files = {str(file.relative_to(self.prefix)) for file in self.prefix.rglob("*") if not file.is_dir()}
        self.assertCountEqual([file for file in files if file.startswith("include/")],
                              [f"include/d4r/{name}" for name in ("probe.glsl", "probe.h", "reader.h")])
        self.assertLessEqual({"share/d4r/docs/engine.schema.json", "share/doc/d4r/README.md"}, files)
        self.assertEqual([file for file in files if re.search("test|mock|nvx|zluda", file)], [])
        for file in (self.prefix / name for name in files):
            self.assertTrue(file.exists() and file.resolve().is_relative_to(self.prefix.resolve()), file)
            if file.suffix in (".cmake", ".json", ".pc"):
                for place in BUILD, SOURCE, self.folder:
                    self.assertNotIn(f"{place}/", file.read_text(), file)

    def test_the_manuals_links_hold_there_too(self):
        manual = self.share / "doc/d4r"
        for page in manual / "README.md", *(manual / "docs").glob("*.md"):
            for link in re.findall(r"\]\(([-\w./]+\.\w+)[#)]", page.read_text()):
                self.assertTrue((page.parent / link).exists(), f"{page.name}: {link}")

    @needs("mandoc")
    def test_every_command_has_a_sound_man_page(self):
        for command in COMMANDS:
            text = self.output_of("mandoc", "-Werror", "-Tascii", self.share / f"man/man1/{command}.1")
            self.assertRegex(re.sub(".\b", "", text), rf"(?is)NAME\s+{command} - .*Example")

    # What each shell must offer at the end of a line.
    completions = [("d4r-replay run.d4r --chai", ["--chained"]),
                   ("d4r-replay run.d4r --backend c", ["cpu", "cuda"]),
                   ("d4r-replay --reference r", ["recorded", "run.d4r"]),
                   ("d4r-replay ru", ["run.d4r"]),
                   ("d4r-capture --driver s", ["system"]),
                   ("d4r-archive expo", ["export", "export-model"]),
                   ("d4r-archive extract --image-format n", ["npy"]),
                   ("d4r-archive slice --tri", ["--trim"]),
                   ("d4r-ptx stats ru", ["run.d4r"])]

    def check_completions(self, offers_for):
        for line, expected in self.completions:
            with self.subTest(line):
                offers = [offer.split("\t")[0] for offer in offers_for(line).splitlines()]
                self.assertEqual(sorted({offer for offer in offers if offer.startswith(line.split()[-1])}), expected)

    def test_bash_completes(self):
        script = """COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)); source "$FOLDER/$1"
                    "_${1//-/_}" "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; printf '%s\\n' "${COMPREPLY[@]}" """
        folder = self.share / "bash-completion/completions"
        self.check_completions(lambda line: self.output_of("bash", "-c", script, "-", *line.split(), FOLDER=folder))

    @needs("fish")
    def test_fish_completes(self):
        script = "source $FOLDER/(string split ' ' $argv)[1].fish; complete -C $argv"
        folder = self.share / "fish/vendor_completions.d"
        self.check_completions(lambda line: self.output_of("fish", "--no-config", "-c", script, line, FOLDER=folder))

    @needs("zsh")
    def test_zsh_completes(self):
        script = Path(__file__).with_name("complete.zsh")
        folder = self.share / "zsh/site-functions"
        self.check_completions(lambda line: self.output_of("zsh", "-f", script, folder, line))


class Packaged(ScratchTest):
    @needs("dpkg-deb", "dpkg-shlibdeps")
    def test_the_deb_needs_no_gpu_runtime_and_works_unpacked(self):
        self.output_of(CMAKE.with_name("cpack"), "--config", BUILD / "CPackConfig.cmake", "-G", "DEB", "-B", ".",
                       "-D", "CPACK_DEBIAN_COMPRESSION_TYPE=zstd")
        [package] = self.folder.glob("d4r_*_amd64.deb")
        depends = self.output_of("dpkg-deb", "--field", package, "Depends")
        self.assertIn("libc6 (>= ", depends)
        self.assertEqual("libcpp-httplib" in depends, "d4r-view" in COMMANDS)
        self.assertNotRegex(depends, "hip|cuda|nvidia|vulkan")
        self.output_of("dpkg-deb", "--extract", package, "root")
        self.assertTrue((self.folder / "root/usr/share/man/man1/d4r-replay.1.gz").exists())
        self.output_of("root/usr/bin/d4r-capture", "--driver", "cpu", "--",
                       "root/usr/bin/d4r-example", "--input", "37x23", "--frames", "1")
        self.assertIn("PASS: 13 launches", self.output_of("root/usr/bin/d4r-replay", "run.d4r", "--backend", "cpu"))


if __name__ == "__main__":
    unittest.main(verbosity=2)
