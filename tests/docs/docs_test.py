"""Holds the manual and every --help to the commands as they are built."""
import os
import re
import shlex
import subprocess
import tempfile
import unittest
from pathlib import Path

from reference import COMMANDS, reference

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("D4R_BUILD", SOURCE / "build")).resolve()
PAGES = [SOURCE / "README.md", *sorted((SOURCE / "docs").glob("*.md"))]


def run(command, *words, folder=None):
    return subprocess.run([BUILD / "bin" / command, *words], capture_output=True, text=True, cwd=folder)


def all_helps():
    helps = {}
    for command in [*COMMANDS, "d4r-example"]:
        helps[command] = run(command, "--help").stdout
        for name in re.findall(r"^  ([a-z][-a-z]*)  ", helps[command].partition("Subcommands:")[2], re.M):
            helps[f"{command} {name}"] = run(command, name, "--help").stdout
    return helps


def prose_of(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def links_in(page):
    without_code = re.sub(r"`[^`\n]*`|^    .*", "", prose_of(page), flags=re.M)
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", without_code) if "://" not in link]


def anchors_in(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.M)
    return {re.sub(r"[^-\w ]", "", heading.lower()).replace(" ", "-") for heading in headings}


class Pages(unittest.TestCase):
    def test_every_link_leads_somewhere(self):
        for page in PAGES:
            for link in links_in(page):
                with self.subTest(page=page.name, link=link):
                    name, _, anchor = link.partition("#")
                    target = page.parent / name if name else page
                    self.assertTrue(target.exists())
                    if anchor:
                        self.assertIn(anchor, anchors_in(target))

    def test_the_readme_lists_every_page(self):
        listed = {link.partition("#")[0] for link in links_in(PAGES[0])}
        self.assertEqual([page.name for page in PAGES[1:] if f"docs/{page.name}" not in listed], [])

    def test_pages_that_the_code_names_exist(self):
        for folder in "capture", "commands", "compare", "formats", "ptx", "replay", "viewer":
            for file in [*(SOURCE / folder).rglob("*.cpp"), *(SOURCE / folder).rglob("*.h")]:
                for name in re.findall(r"docs/[-\w.]+\.(?:md|json)", file.read_text()):
                    self.assertTrue((SOURCE / name).exists(), f"{file} names {name}")


@unittest.skipUnless((BUILD / "bin/d4r-view").exists(), "d4r-view was not built")
class Commands(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.helps = all_helps()

    def test_the_reference_is_current(self):
        self.maxDiff = None
        self.assertEqual((SOURCE / "docs/commands.md").read_text(), reference(BUILD), "run ./run reference")

    def test_every_help_has_an_example(self):
        self.assertIn("d4r-archive export-model", self.helps)
        for command, text in self.helps.items():
            with self.subTest(command):
                self.assertRegex(text, rf"(?is)\nexamples?\b.*\s{command} ")

    def test_examples_use_only_options_that_exist(self):
        names = "|".join(sorted(self.helps, key=len, reverse=True))
        checked = 0
        for place, text in [*self.helps.items(), *((page.name, page.read_text()) for page in PAGES)]:
            text = re.sub(r"'[^'\n]*'", "", text.replace("\\\n", ""))
            # A command's words end at the next command, at a comment, or where its code span does.
            for command, words in re.findall(rf"(?:^ *|[`/]|[$;&-] )({names})((?: +(?!-- )[^\s`#;&|]+)*)", text, re.M):
                for option in re.findall(r" (--[a-z][-a-z0-9]*)", words):
                    checked += 1
                    known = "".join(each for name, each in self.helps.items() if name.startswith(command))
                    self.assertTrue(re.search(rf"^  (-\w,)?{option}\s", known, re.M), f"{place}: {command} {option}")
        self.assertGreater(checked, 200)

    def test_examples_work_on_a_recording_of_the_example(self):
        text = "".join(self.helps.values()).replace("\\\n", "")
        # These need more files of the user's, or compile whole ports, which other tests do.
        left_out = re.compile(" (--engine|--link|import|export-model|translate) ")
        lines = sorted({line for line in re.findall(r"^  (d4r-(?:replay|archive|ptx) .*run\.d4r.*)", text, re.M)
                        if not left_out.search(line)})
        self.assertGreater(len(lines), 25)
        with tempfile.TemporaryDirectory() as scratch:
            run("d4r-capture", "--driver", "cpu", "--frame-start", "exposure", "--", BUILD / "bin/d4r-example",
                "--input", "64x32", "--frames", "5", folder=scratch)
            for line in lines:
                with self.subTest(line), tempfile.TemporaryDirectory() as folder:
                    Path(folder, "run.d4r").symlink_to(Path(scratch, "run.d4r"))
                    Path(folder, "recipe.json").write_text(re.search("{.*}", self.helps["d4r-ptx splice"])[0])
                    result = run(*shlex.split(line), folder=folder)
                    self.assertEqual(result.returncode, 1 if "--require-finite" in line else 0, result.stderr)

    def test_a_slip_gets_a_suggestion(self):
        for words, expected in [
                (["d4r-replay", "run.d4r", "--scafold", "encode"], "is not an option; did you mean --scaffold?"),
                (["d4r-replay", "--min-psrn=50"], "did you mean --min-psnr?"),
                (["d4r-replay", "run.d4r", "--zzzzzzzz"], "--zzzzzzzz is not an option; see --help"),
                (["d4r-capture", "--frame-strat", "a", "--", "true"], "did you mean --frame-start?"),
                (["d4r-archive", "info", "run.d4r", "--jsn"], "did you mean --json?"),
                (["d4r-replay", "run.d4r", "--json", "--all"], "--json needs a value, but --all follows it"),
                (["d4r-replay", "run.d4r", "--type", "--all"], "--type needs a value, but --all follows it"),
                (["d4r-replay", "run.d4r", "--launch", "1", "--launch", "2"], "--launch is given 2 times"),
                (["d4r-replay", "run.d4r", "engine.json"], "did you mean --engine engine.json?"),
                (["d4r-archive", "inf", "run.d4r"], "inf is not a subcommand; did you mean info?"),
                (["d4r-archive", "run.d4r"], "expected one of info, verify,"),
                (["d4r-ptx"], "expected one of extract, stats,"),
                (["d4r-ptx", "--generate", "csh"], "expected one of man|markdown|bash|zsh|fish")]:
            with self.subTest(words):
                result = run(*words)
                self.assertEqual(result.returncode, 2)
                self.assertIn(expected, result.stderr)


if __name__ == "__main__":
    unittest.main()
