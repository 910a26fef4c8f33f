#!/usr/bin/env python3
"""Copies the CPU executor's special-function tables into arithmetic/: as source for HIP, and as a buffer for GLSL."""

import re
import struct
from pathlib import Path

HEADER = """\
// The special-function unit's tables, as generate_tables.py takes them from the CPU executor. Do not edit.
#ifndef PORT_SPECIAL_TABLES_H
#define PORT_SPECIAL_TABLES_H

struct TableRow {{
    int base;
    int slope;
    int curve;
}};

// clang-format off
{biases}
#ifdef TABLE_BINDING
// The manifest binds special_tables.bin here.
layout(binding = TABLE_BINDING) readonly buffer SpecialTables {{
{members}}};
#else
{arrays}#endif
// clang-format on

#endif
"""


def main() -> None:
    here = Path(__file__).resolve().parent
    source = (here / "../../replay/cpu/special/tables.cpp").read_text()
    biases = members = arrays = ""
    numbers: list[int] = []
    for name in ("rcp", "rsqrt", "ex2", "lg2"):
        table = re.search(rf"Table<(\d+)> {name}_table{{(\d+), {{{{([^;]*)}}}}}};", source)
        if table is None:
            raise SystemExit(f"replay/cpu/special/tables.cpp has no {name}_table in the form that this script knows")
        count, bias, rows = table.groups()
        biases += f"const int {name}_bias = {bias};\n"
        members += f"    TableRow {name}_rows[{count}];\n"
        arrays += f"TABLE TableRow {name}_rows[{count}] = {{{rows}}};\n"
        numbers += map(int, re.findall(r"-?\d+", rows))
    (here / "arithmetic/special_tables.h").write_text(HEADER.format(biases=biases, members=members, arrays=arrays))
    (here / "arithmetic/special_tables.bin").write_bytes(struct.pack(f"<{len(numbers)}i", *numbers))


if __name__ == "__main__":
    main()
