"""Runs the commands as a user would, and holds every JSON report that they write to the published schema."""
import json
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("D4R_BUILD", SOURCE / "build")).resolve() / "bin"


def skip_script(error):
    print(f"skipped: {error}; ./run test installs it")
    sys.exit(77)


try:
    import jsonschema
except ImportError as error:
    skip_script(error)


def closed(schema):
    """The published schema lets later versions add keys. This one must list all that this version writes."""
    if isinstance(schema, list):
        return [closed(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    result = {key: closed(value) for key, value in schema.items()}
    return {"additionalProperties": False, **result} if "properties" in schema else result


SCHEMA = json.loads((SOURCE / "docs/report.schema.json").read_text())
VALIDATOR = jsonschema.Draft202012Validator(closed(SCHEMA))


class CommandTest(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)

    def run_command(self, name, *words, status, environment=None):
        result = subprocess.run([BIN / name, *map(str, words)], cwd=self.folder, capture_output=True, text=True,
                                errors="replace", env={**os.environ, **(environment or {})})
        self.assertEqual(result.returncode, status, result.stdout + result.stderr)
        return result

    def report(self, name, *words, status, file="report.json", environment=None):
        (self.folder / file).unlink(missing_ok=True)
        self.result = self.run_command(name, *words, "--json", file, status=status, environment=environment)
        report = json.loads((self.folder / file).read_text())
        VALIDATOR.validate(report)
        self.assertEqual(report["verdict"], ["pass", "fail", "error"][status])
        return report

    def compare(self, *words, **settings):
        return self.report("d4r-compare", *words, **settings)
