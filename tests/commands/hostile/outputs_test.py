"""No output option replaces an input, by any name, or leaves half a file where a good one was."""
import json
import os
import shutil
import signal
import subprocess
import time
import unittest

from confined import BUILD, PTX_HEADER, ConfinedTest

REPLAY = "d4r-replay plain.d4r --backend cpu"
REPORTS = ("--json", "--junit", "--markdown", "--html")
SPLICE = "d4r-ptx splice plain.d4r --recipe recipe.json"

# Each command takes the name of one file, and reads these.
FILE_OUTPUTS = {
    **{f"{REPLAY} --engine engine.json {option}": ("plain.d4r", "engine.json", "k.ptx", "stages.json")
       for option in (*REPORTS, "-o")},
    f"{REPLAY} --reference symbol.d4r --json": ("symbol.d4r",),
    f"{REPLAY} --stages stages.json --json": ("stages.json",),
    f"{REPLAY} --probe end:%d --slots from=body.ptx --json": ("body.ptx",),
    f"{REPLAY} --explain 1:0 --json": ("plain.d4r",),
    **{f"d4r-compare plain.d4r symbol.d4r {option}": ("plain.d4r", "symbol.d4r") for option in REPORTS},
    "d4r-archive slice plain.d4r -o": ("plain.d4r",),
    "d4r-archive expand plain.d4r -o": ("plain.d4r",),
    "d4r-archive rewrite plain.d4r --clear-state --resource 1 --backend cpu -o": ("plain.d4r",),
    "d4r-archive import dump -o": ("dump/replay-1-k/manifest.txt",),
    f"{SPLICE} --link body.ptx -o": ("plain.d4r", "recipe.json", "body.ptx"),
    f"{SPLICE} --link body.ptx --header": ("plain.d4r", "recipe.json", "body.ptx"),
}

# Each writes into the folder "out", and reads the archive that is put in the place of {}.
FOLDER_OUTPUTS = ("d4r-archive extract {} -o out", "d4r-archive export-model {} --recorded-code --overwrite -o out",
                  "d4r-ptx extract {} -o out", "d4r-ptx translate {} --overwrite -o out",
                  "d4r-replay {} --backend cpu --stages stages.json --export-stages out")


class Outputs(ConfinedTest):
    def setUp(self):
        super().setUp()
        self.make_archives()
        self.write("k.ptx", PTX_HEADER + ".entry store(.param .u64 data) { ret; }")
        self.write("body.ptx", PTX_HEADER + ".func unused() { ret; }")
        entry = {"match": "store", "file": "k.ptx", "stages": "stages.json"}
        self.write("engine.json", json.dumps({"kernels": [entry]}))
        self.write("stages.json", json.dumps({"stages": [{"name": "last", "at": "end", "registers": "%d"}]}))
        self.write("recipe.json", json.dumps({"steps": [{"body": True, "call": "body"}]}))
        self.write("dump/replay-1-k/manifest.txt", "kernel k\nlaunch 1 1 1 1 1 1 0\nargs 0\n")

    def test_an_input_is_refused_by_its_name_and_through_links(self):
        for number, (line, inputs) in enumerate(FILE_OUTPUTS.items()):
            for name in inputs:
                symbolic, hard = f"symbolic{number}-{inputs.index(name)}", f"hard{number}-{inputs.index(name)}"
                (self.folder / symbolic).symlink_to(name)
                os.link(self.folder / name, self.folder / hard)
                before = self.files()
                for output in (f"../here/{name}", symbolic, hard):
                    self.refused(f"{line} {output}", "would overwrite")
                self.assertEqual(self.files(), before, line)

    def test_two_outputs_cannot_be_one_file(self):
        (self.folder / "link").symlink_to("both")
        self.refused(f"{REPLAY} --json both --junit link", "would overwrite")
        self.refused(f"{SPLICE} --header both -o ./both", "would overwrite")
        self.run_command(f"{REPLAY} --json /dev/null --junit /dev/null", 0)

    def test_a_report_option_that_was_taken_for_a_flag_spares_the_recording(self):
        before = self.files()
        for option in REPORTS:
            self.refused(f"d4r-replay {option} symbol.d4r plain.d4r --backend cpu", "would overwrite a recording")
            self.refused(f"d4r-compare {option} symbol.d4r plain.d4r plain.d4r", "would overwrite a recording")
        self.assertEqual(self.files(), before)

    def test_the_folders_of_reports_are_made_before_the_work(self):
        self.run_command(f"{REPLAY} --junit new/reports/a.xml -o new/archives/a.d4r", 0)
        self.assertCountEqual([path.name for path in self.files(self.folder / "new")], ["a.xml", "a.d4r"])
        self.assertNotIn("PASS", self.run_command(f"{REPLAY} --junit k.ptx/a.xml", 2))

    def test_a_missing_folder_is_said_of_the_file_that_was_named(self):
        self.refused("d4r-archive slice plain.d4r -o absent/a.d4r", "cannot write absent/a.d4r: No such file")

    def test_a_bad_file_leaves_no_earlier_pass_standing(self):
        self.write("bad.json", "{")
        for options in ("--engine bad.json", "--stages bad.json", "--stages absent.json", "--reference bad.json",
                        "--stages stages.json --stage absent"):
            self.write("report.json", json.dumps({"verdict": "pass"}))
            self.run_command(f"{REPLAY} {options} --json report.json", 2)
            self.assertEqual(json.loads((self.folder / "report.json").read_text())["verdict"], "error", options)

    def test_an_interruption_leaves_the_earlier_file_and_nothing_else(self):
        self.write("k.ptx", PTX_HEADER + ".entry store(.param .u64 data) { again: bra again; }")
        shutil.copy(self.folder / "plain.d4r", self.folder / "good")
        before = self.files()
        words = [BUILD / "bin/d4r-replay", *REPLAY.split()[1:], "--engine", "engine.json", "-o", "good"]
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            with subprocess.Popen([*words, "--timeout", "60"], cwd=self.folder,
                                  preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)) as replay:
                while replay.poll() is None and not list(self.folder.glob("*.partial")):
                    time.sleep(0.01)
                replay.send_signal(number)
            self.assertEqual(replay.returncode, -number)
            self.assertEqual(self.files(), before)

    def test_an_interruption_removes_scratch_folders_and_follows_no_link_in_them(self):
        self.write("kept/file", "the user's")
        self.write("store.hip", "")
        self.write("build.sh", """
            scratch=$(dirname "$1")
            mkdir -p "$scratch/a/b" && ln -s "$2/kept" "$scratch/a/link"
            for number in $(seq 200); do : > "$scratch/a/b/object-$number.o"; done
            kill -INT $PPID""")
        self.write("engine.json", json.dumps({"kernels": [{
            "match": "store", "file": "store.hip", "target": "gfx1101",
            "splice": {"steps": [{"body": True, "call": "f"}]},
            "build": ["sh", "{folder}/build.sh", "{ptx}", "{folder}"]}]}))
        words = "export-model plain.d4r --frame 1 --engine engine.json -o model".split()
        export = subprocess.run([BUILD / "bin/d4r-archive", *words], cwd=self.folder,
                                env={**os.environ, "TMPDIR": str(self.root / "tmp")},
                                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
        self.assertEqual(export.returncode, -signal.SIGINT)
        self.assertEqual(list((self.root / "tmp").iterdir()), [])
        self.assertEqual((self.folder / "kept/file").read_text(), "the user's")

    def test_stages_are_saved_only_as_a_new_file(self):
        self.refused(f"{REPLAY} --stages stages.json --save-stages plain.d4r", "it exists")
        self.refused(f"{REPLAY} --stages stages.json --save-stages saved.json", "File too large", file_bytes=40)
        self.assertEqual(list(self.folder.glob("saved*")), [])

    def test_capture_spares_the_program_and_its_files(self):
        shutil.copy(shutil.which("true"), self.folder / "game")
        before = self.files()
        for output in ("game", "k.ptx"):
            self.refused(f"d4r-capture -o {output} --driver cpu -- ./game k.ptx", "would overwrite")
        self.assertEqual(self.files(), before)

    def test_a_full_disk_leaves_the_earlier_file(self):
        archive = (self.folder / "plain.d4r").read_bytes()
        (self.folder / "link").symlink_to("good")
        for line in FILE_OUTPUTS:
            self.write("good", archive if line.endswith(" -o") else "an earlier report")
            before = self.files()
            for output in ("good", "link"):
                self.refused(f"{line} {output}", "File too large", file_bytes=40)
            self.assertEqual(self.files(), before, line)

    def test_a_full_disk_leaves_the_earlier_folder(self):
        for line in FOLDER_OUTPUTS:
            shutil.rmtree(self.folder / "out", ignore_errors=True)
            self.run_command(line.format("plain.d4r"))
            before = self.files()
            self.refused(line.format("plain.d4r"), "File too large", file_bytes=40)
            self.assertEqual(self.files(), before, line)

    def test_a_scaffold_can_be_tried_again_after_a_full_disk(self):
        self.refused("d4r-replay plain.d4r --scaffold store --engine port", "File too large", file_bytes=40)
        self.run_command("d4r-replay plain.d4r --scaffold store --engine port", 0)

    def test_an_input_in_the_output_folder_is_spared(self):
        archive = (self.folder / "plain.d4r").read_bytes()
        for line in FOLDER_OUTPUTS:
            shutil.rmtree(self.folder / "out", ignore_errors=True)
            self.run_command(line.format("plain.d4r"))
            place = max(self.files(self.folder / "out"))
            place.write_bytes(archive)
            self.refused(line.format(place), "would overwrite")
            self.assertEqual(place.read_bytes(), archive, line)
            for link in (os.link, os.symlink):
                place.unlink()
                link(self.folder / "plain.d4r", place)
                self.run_command(line.format("plain.d4r"), 2)
                self.assertEqual((self.folder / "plain.d4r").read_bytes(), archive, line)

    def test_a_link_and_the_permissions_of_a_replaced_file_stay(self):
        (self.folder / self.write("private.json", "old")).chmod(0o600)
        (self.folder / "link").symlink_to("private.json")
        self.run_command(f"{REPLAY} --json link", 0)
        self.assertTrue((self.folder / "link").is_symlink())
        self.assertEqual((self.folder / "private.json").stat().st_mode & 0o777, 0o600)
        self.assertEqual(json.loads((self.folder / "private.json").read_text())["verdict"], "pass")

    def test_standard_output_is_written_where_it_is(self):
        words = [BUILD / "bin/d4r-ptx", *SPLICE.split()[1:], "-o", "/dev/stdout"]
        with open(self.folder / "log", "w+") as log:
            subprocess.run(words, cwd=self.folder, stdout=log, stderr=subprocess.DEVNULL, check=True)
            self.assertIn(".version", log.read())


if __name__ == "__main__":
    unittest.main()
