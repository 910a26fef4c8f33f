"""Text in an archive never becomes a path outside the output, a command, markup, or a terminal's sequence."""
import json
import unittest
import xml.etree.ElementTree

from confined import ConfinedTest

CONTROL_CHARACTERS = "[\x00-\x09\x0b-\x1f\x7f-\x9f]"


class Names(ConfinedTest):
    def setUp(self):
        super().setUp()
        self.make_archives()

    def run_harmless(self, line, status=None):
        with self.subTest(line):
            self.assertNotRegex(self.run_command(line, status, megabytes=4096), CONTROL_CHARACTERS)

    def test_files_stay_in_the_output_folder_and_have_plain_names(self):
        before = set(self.root.rglob("*"))
        for line in ("d4r-archive extract code.d4r -o out/extract --image-format png",
                     "d4r-archive export code.d4r -o out/bridge",
                     "d4r-archive export code.d4r -o out/windows --dialect windows",
                     "d4r-archive export code.d4r -o out/harness --harness .*",
                     "d4r-archive export-model code.d4r -o out/model --frame 1 --recorded-code",
                     "d4r-ptx extract code.d4r -o out/ptx",
                     "d4r-ptx translate code.d4r --kernel store -o out/translated",
                     "d4r-replay code.d4r --launch 1 --backend cpu --probe end:%d --export-stages out/stages",
                     *(f"d4r-replay code.d4r --scaffold .* --launch {launch} --engine out/scaffold{launch}"
                       for launch in range(2, 7))):
            self.run_harmless(line)
        made = {path for path in set(self.root.rglob("*")) - before if self.root / "tmp" not in path.parents}
        for path in made:
            self.assertRegex(str(path.relative_to(self.folder)), r"^out(/\w[-+.\w]*)*$")
        wrote_into = {path.relative_to(self.folder).parts[1] for path in made if path.is_file()}
        self.assertEqual(wrote_into, {"extract", "bridge", "windows", "harness", "model", "ptx", "translated", "stages",
                                      *(f"scaffold{launch}" for launch in range(2, 7))})

    def test_nothing_that_is_printed_drives_the_terminal(self):
        for line in ("d4r-archive info code.d4r", "d4r-archive info code.d4r --frames 1-",
                     "d4r-archive info code.d4r --launch 2", "d4r-archive info code.d4r --launch 8",
                     "d4r-archive info code.d4r --frames 1- --json", "d4r-archive verify code.d4r",
                     "d4r-archive slice code.d4r -o slice.d4r", "d4r-archive expand code.d4r -o expanded.d4r",
                     "d4r-archive rewrite code.d4r --weights --backend cpu -o rewritten.d4r",
                     "d4r-ptx stats code.d4r", "d4r-ptx stats code.d4r --static", "d4r-ptx stats code.d4r --json",
                     "d4r-ptx stats code.d4r --kernel none", "d4r-ptx translate code.d4r -o translated",
                     "d4r-compare names.d4r code.d4r", "d4r-compare names.d4r code.d4r --markdown -",
                     "d4r-replay code.d4r --scaffold none",
                     *(f"d4r-replay code.d4r --backend cpu {options}"
                       for options in ("", "--bisect", "--check", "--chained --allow-flawed", "--json -", "--junit -",
                                       "--launch 1 --explain 1:0", "--launch 1 --probe end:%d"))):
            self.run_harmless(line)

    def test_reports_hold_names_as_text(self):
        reports = "--html r.html --junit r.xml --json r.json --markdown r.md"
        for line in ("d4r-replay code.d4r --backend cpu --bisect", "d4r-compare names.d4r code.d4r"):
            self.run_harmless(f"{line} {reports}")
            self.assertNotIn("<script>alert", (self.folder / "r.html").read_text())
            self.assertIn("<script>alert(1)</script>", json.dumps(json.loads((self.folder / "r.json").read_text())))
            self.assertEqual(xml.etree.ElementTree.parse(self.folder / "r.xml").findall(".//script"), [])
            outside_code = "".join((self.folder / "r.md").read_text().split("```")[::2])
            self.assertNotRegex(outside_code, r"(?<!\\)<script")

    def test_a_build_command_gets_no_name(self):
        self.write("build.sh", 'printf "%s\\n" "$@" >> words; exit 1')
        self.write("store.hip", "")
        self.write("engine.json", json.dumps({"kernels": [{
            "match": ".*", "file": "{kernel}.hip", "target": "gfx1101",
            "splice": {"steps": [{"body": True, "call": "f"}]},
            "build": ["sh", "{folder}/build.sh", "{ptx}", "{header}", "{source}", "{target}", "{kernel}"]}]}))
        for kernel in ("escaped", "^store$"):
            self.run_harmless(f"d4r-archive export-model names.d4r --frame 1 --kernel {kernel} --engine engine.json", 2)
        words = [word.rsplit("/", 1)[-1] for word in (self.folder / "words").read_text().split()]
        self.assertEqual(words, ["spliced.ptx", "callees.h", "store.hip", "gfx1101", "{kernel}"])
        self.assertEqual(list(self.root.rglob("ran")), [])


if __name__ == "__main__":
    unittest.main()
