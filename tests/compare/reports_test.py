"""The reports of real replays: their schema, shards and their joining, JUnit, Markdown and the CMake function."""
import json
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path
from urllib.request import ProxyHandler, build_opener
from xml.etree import ElementTree

from rig import BIN, SCHEMA, SOURCE, VALIDATOR, CommandTest

INEXACT = ["--numerics", "ieee"]


def without_times(launches):
    return [{**launch, "seconds": None} for launch in launches]


class Reports(CommandTest):
    @classmethod
    def setUpClass(cls):
        scratch = tempfile.TemporaryDirectory()
        cls.addClassCleanup(scratch.cleanup)
        cls.archive = Path(scratch.name) / "run.d4r"
        subprocess.run([BIN / "d4r-capture", "-o", cls.archive, "--driver", "cpu", "--frame-start", "exposure", "--",
                        BIN / "d4r-example", "--input", "37x23", "--frames", "2"], capture_output=True, check=True)

    def replay(self, *words, **settings):
        return self.report("d4r-replay", self.archive, "--backend", "cpu", *words, **settings)

    def shards(self, count, *words, statuses=None):
        files = [f"shard-{index}.json" for index in range(1, count + 1)]
        return files, [self.replay(*words, "--shard", f"{index}/{count}", file=file,
                                   status=statuses[index - 1] if statuses else 0)
                       for index, file in enumerate(files, 1)]

    def test_every_kind_of_report_keeps_to_the_schema(self):
        VALIDATOR.check_schema(SCHEMA)
        (self.folder / "engine.json").write_text('{"kernels": [{"match": "exposure", "fallback": "untested"}]}')
        self.replay(*INEXACT, "--chained", "--type", "e4m3", "--min-psnr", 99, "--ignore", "channels=a", status=1)
        self.replay("--launch", "1-2", "--time-runs", 1, "--poison", "--repeat", 2, "--check", status=0)
        self.replay("--launch", "1-2", "--engine", "engine.json", "--baseline", "engine.json", status=0)
        self.replay("--launch", 1, "--auto-stages", "-o", "saved.d4r", status=0)
        probed = self.replay("--launch", 1, *INEXACT, "--auto-stages", "--reference", "saved.d4r", status=1)
        self.assertTrue(any(stage["mismatches"] for stage in probed["launches"][0]["probes"]["stages"]))
        bisected = self.report("d4r-replay", SOURCE / "tests/hardware/recordings/example.d4r", "--launch", 1, *INEXACT,
                               "--bisect", status=1)
        self.assertIn("lg2.approx", bisected["first_divergence"]["text"])
        self.replay("--launch", 1, "absent.d4r", status=2)
        self.replay("--stages", "absent.json", "--shard", "1/2", status=2)
        self.assertFalse(VALIDATOR.is_valid({"schema": 1, "verdict": "pass", "reason": "", "launches": [], "new": 1}))

    def test_an_empty_selection_says_what_there_is(self):
        self.assertIn("frames 1 to 2 and launches 1 to 26, and its first kernels are exposure, adapt, prepare,",
                      "".join(self.replay("--kernel", "sharpn", status=2)["warnings"]))

    def test_keywords_and_channels_may_be_in_capitals(self):
        entry = {"match": "sharpen", "file": str(SOURCE / "examples/kernels/output.ptx"),
                 "ignore": [{"at": "surface(16)", "channels": "A"}]}
        (self.folder / "engine.json").write_text(json.dumps({"kernels": [entry]}))
        report = self.replay("--launch", 13, "--engine", "engine.json", "--psnr", "RGB", status=0)
        self.assertEqual(report["psnr_definition"], "rgb")
        self.assertRegex(report["launches"][0]["ignored"][0], r"channel a\b")

    def test_a_replay_and_a_comparison_of_its_output_agree(self):
        gates = ["--frames", 1, "--type", "f16", "--gate", "^reconstruct$:min-psnr=20", "--psnr", "clipped-rgb"]
        replayed = self.replay(*INEXACT, *gates, "-o", "out.d4r", status=1)
        compared = self.compare(self.archive, "out.d4r", *gates, status=1)
        for key in "verdict", "gate", "resources":
            self.assertEqual([launch.get(key) for launch in compared["launches"]],
                             [launch.get(key) for launch in replayed["launches"]])
        self.assertEqual([launch["kernel"] for launch in replayed["launches"] if launch["verdict"] == "within"],
                         ["reconstruct"])
        self.replay("--gate", "reconstrcut:exact", status=2)

    def test_joined_shards_are_the_whole_run(self):
        whole = self.replay(*INEXACT, status=1)
        files, parts = self.shards(3, *INEXACT, statuses=[1, 1, 1])
        self.assertLessEqual(len(parts[0]["launches"]) - len(parts[2]["launches"]), 1)
        joined = self.compare("--merge", *reversed(files), status=1)
        self.assertEqual(without_times(joined["launches"]), without_times(whole["launches"]))
        for key in "counts", "first_wrong_launch", "devices", "gates":
            self.assertEqual(joined[key], whole[key])

    def test_a_join_passes_only_with_every_shard_of_one_job(self):
        files, parts = self.shards(3, "--launch", "1-2")
        self.assertEqual(sorted(len(part["launches"]) for part in parts), [0, 1, 1])
        self.compare("--merge", *files, status=0)
        self.assertEqual(self.compare("--merge", *files[:2], "--junit", "r.xml", status=2)["merged"]["missing"], [3])
        self.assertIn("shard 3 of 3 is missing", ElementTree.parse(self.folder / "r.xml").find(".//error").text)
        self.compare("--merge", *files, files[0], status=2)
        self.compare("--merge", "absent.json", "--markdown", "r.md", "--junit", "r.xml", status=2)
        for other in ["--launch", "2-3"], ["--launch", "1-2", "--min-psnr", 1]:
            self.replay(*other, "--shard", "1/3", file="other.json", status=0)
            self.assertIn("same job", self.compare("--merge", *files[1:], "other.json", status=2)["reason"])
        for damaged in json.dumps(parts[0])[:-40], json.dumps({**parts[0], "launches": []}), "[]", "[" * 9999:
            (self.folder / "other.json").write_text(damaged)
            self.compare("--merge", "other.json", *files[1:], status=2)
        for count, place in (1e29, 0), (1.5, 1), (-1, 2):
            counts = dict.fromkeys(parts[place]["counts"], count)
            (self.folder / "other.json").write_text(json.dumps({**parts[place], "counts": counts}))
            joined = self.compare("--merge", "other.json", *files[:place], *files[place + 1:], status=2)
            self.assertIn("not a whole number", joined["reason"])
        for index in 1e29, 2**32 + 1, 1.5, -1:
            damaged = {**parts[0], "shard": {**parts[0]["shard"], "index": index}}
            (self.folder / "other.json").write_text(json.dumps(damaged))
            self.assertIn("not a whole number", self.compare("--merge", "other.json", *files[1:], status=2)["reason"])
        self.replay("--kernel", "absent", "--shard", "1/2", status=2)
        for shard in "0/2", "3/2", "1", "1/0":
            self.run_command("d4r-replay", self.archive, "--shard", shard, status=2)

    def test_chains_are_never_cut(self):
        shutil.copy(self.archive, self.folder / "copy.d4r")
        files, parts = self.shards(2, "copy.d4r", "--chained", "--launch", "1-3")
        self.assertEqual([[launch["archive"] for launch in part["launches"]] for part in parts],
                         [[str(self.archive)] * 3, ["copy.d4r"] * 3])
        joined = self.compare("--merge", *files, status=0)
        self.assertEqual([archive["counts"]["identical"] for archive in joined["archives"]], [3, 3])

    def test_a_lasting_buffer_makes_a_chain(self):
        self.run_command("d4r-archive", "extract", self.archive, "--launch", 1, "--modules", "-o", ".", status=0)
        code = next(self.folder.glob("modules/*.ptx"))
        for lasting, counts in (True, [2, 0]), (False, [1, 1]):
            entry = {"match": "exposure", "file": str(code), "buffers": {"own": {"size": 4, "lasting": lasting}}}
            (self.folder / "engine.json").write_text(json.dumps({"kernels": [entry]}))
            files, parts = self.shards(2, "--engine", "engine.json", "--kernel", "^exposure$", "--require-native")
            self.assertEqual([len(part["launches"]) for part in parts], counts)
            self.compare("--merge", *files, status=0)

    @unittest.skipUnless((BIN / "d4r-view").exists(), "d4r-view was not built")
    def test_the_viewer_regenerates_lean_archives(self):
        self.run_command("d4r-capture", "-o", "lean.d4r", "--lean", "--lean-keep", "none", "--driver", "cpu",
                         "--frame-start", "exposure", "--", BIN / "d4r-example", "--input", "37x23", "--frames", 1,
                         status=0)
        texels = []
        for words in [self.archive], ["lean.d4r", "--regenerate"], ["lean.d4r", self.archive]:
            with subprocess.Popen([BIN / "d4r-view", *words, "--launch", "3"], cwd=self.folder, text=True,
                                  stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
                try:
                    address = server.stdout.readline().strip() + "data/bytes/0/5/reference/0/4096"
                    with build_opener(ProxyHandler({})).open(address) as answer:
                        texels.append(answer.read())
                finally:
                    server.terminate()
        self.assertEqual(texels, [texels[0]] * 3)

    def test_junit_has_a_case_for_each_launch(self):
        report = self.replay(*INEXACT, "--frames", 1, "--junit", "r.xml", "--markdown", "r.md", status=1)
        suite = ElementTree.parse(self.folder / "r.xml").findall("testsuite")[1]
        self.assertEqual([case.find("failure") is not None for case in suite.iter("testcase")],
                         [launch["verdict"] == "different" for launch in report["launches"]])
        self.assertEqual(int(suite.get("failures")), report["counts"]["different"])
        summary = (self.folder / "r.md").read_text()
        self.assertIn(report["reason"], summary)
        self.assertLess(summary.count("\n"), 100)

    def test_names_stay_text(self):
        name = "<b a='\">&amp;]]> | `x` ```\n# [link](x)\x01\uffff"
        (self.folder / name).write_bytes(b"1")
        (self.folder / "b\udcff").write_bytes(b"2")
        self.compare(name, "b\udcff", "--junit", "r.xml", "--markdown", "r.md", status=1)
        case = ElementTree.parse(self.folder / "r.xml").findall("testsuite")[1].find("testcase")
        self.assertEqual(case.get("classname"), "<b a='\">&amp;]]> | `x` ```?# [link](x)??")
        lines = (self.folder / "r.md").read_text().splitlines()
        self.assertIn("| ```` <b a='\">&amp;]]> \u00a6 `x` ```?# [link](x)?\uffff ```` | | | 1 | | | |", lines)
        for number, line in enumerate(lines):
            if "<b" in line:
                self.assertTrue(line.count("```` ") or lines[number - 1] == "````text", line)

    def test_the_cmake_function(self):
        shutil.copy(self.archive, self.folder / "a run.d4r")
        (self.folder / "CMakeLists.txt").write_text(f"""
            cmake_minimum_required(VERSION 3.20)
            project(port NONE)
            enable_testing()
            include("{SOURCE}/cmake/D4rTest.cmake")
            d4r_add_replay_test(NAME good ARCHIVES "a run.d4r" OPTIONS --backend cpu --launch 1-2 SHARDS 2)
            d4r_add_replay_test(NAME bad ARCHIVES "a run.d4r" OPTIONS --numerics ieee --kernel reconstruct)""")

        def status_of(*command):
            return subprocess.run(command, cwd=self.folder, capture_output=True).returncode
        self.assertEqual(status_of("cmake", "-B", "build", "-G", "Ninja" if shutil.which("ninja") else "Unix Makefiles",
                                   f"-DCMAKE_PROGRAM_PATH={BIN}"), 0)
        ctest = ["ctest", "--test-dir", "build", "--no-tests=error", "-j2", "-R"]
        self.assertEqual(status_of(*ctest, "good"), 0)
        self.assertIn("all 2 shards pass", (self.folder / "build/d4r-reports/good.md").read_text())
        self.assertNotEqual(status_of(*ctest, "^good$"), 0, "it joined the reports of the run before")
        self.assertNotEqual(status_of(*ctest, "bad"), 0)
        self.assertIn("<failure", (self.folder / "build/d4r-reports/bad.xml").read_text())


if __name__ == "__main__":
    unittest.main()
