"""Prints docs/commands.md, from the commands of the build folder that it is given."""
import subprocess
import sys
from pathlib import Path

COMMANDS = ["d4r-capture", "d4r-replay", "d4r-compare", "d4r-archive", "d4r-ptx", "d4r-view"]

OPENING = """\
# Commands

<!-- Made from the commands' own definitions by `./run reference`. -->

{links}

`--help` and the man pages say the same. Frames and launches count from 1. `d4r-capture` exits with its program's
status; the others with 0 for a pass, 1 for a difference or a failed gate, and 2 if they could not do the job.
Messages go to standard error, and progress too if that is a terminal.

"""


def without_repeats(table: str, link: str, first_seen: dict[str, str]) -> str:
    """Names the options that an earlier command has explained, in place of their rows."""
    header, rule, *rows = table.split("\n")
    if header.startswith("| Arguments"):
        return table
    kept = []
    earlier: dict[str, list[str]] = {}
    for row in rows:
        if first_seen.setdefault(row, link) == link:
            kept.append(row)
        else:
            name = [word for word in row.split("`")[1].split() if word.startswith("--")][0]
            earlier.setdefault(first_seen[row], []).append(f"`{name}`")
    kept += [f"| {', '.join(names)} | As for {place} |" for place, names in earlier.items()]
    return "\n".join([header, rule, *kept])


def link_to(command: str) -> str:
    return f"[`{command}`](#{command.replace(' ', '-')})"


def reference(build: Path) -> str:
    blocks = []
    first_seen: dict[str, str] = {}
    for command in COMMANDS:
        page = subprocess.run([build / "bin" / command, "--generate", "markdown"], capture_output=True, text=True,
                              check=True).stdout
        link = ""
        for block in page.strip().split("\n\n"):
            if block.startswith("#"):
                link = link_to(block.lstrip("# "))
            blocks.append(without_repeats(block, link, first_seen) if block.startswith("|") else block)
    return OPENING.format(links=", ".join(map(link_to, COMMANDS))) + "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    print(reference(Path(sys.argv[1])), end="")
