"""What passes a limit of docs/limits.md is refused by name, within a gigabyte of address space and seconds of work."""
import json
import struct
import unittest
import zlib

from confined import PTX_HEADER, ConfinedTest

STORING_KERNEL = PTX_HEADER + ".entry store(.param .u64 data) { ret; }"


def zstd_zeros(blocks):
    """A frame that expands to so many times 128 KiB."""
    header = struct.pack("<IBB", 0xFD2FB528, 0, 0x38)
    return header + b"".join(struct.pack("<I", 1 << 20 | 2 | (left == 0)) for left in reversed(range(blocks)))


def fatbin(payload, flags, expanded_size, entries=1):
    entry = struct.pack("<HHIQI8xI8xQ8xQ", 1, 0, 64, len(payload), len(payload), 80, flags, expanded_size) + payload
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(entry) * entries) + entry * entries


def elf_header(machine, table_offset, sections):
    return b"\x7fELF\2\1\1" + bytes(9) + struct.pack("<HHIQQQI6H", 2, machine, 1, 0, 0, table_offset, 0, 64, 0, 0, 64,
                                                     sections, 0)


def section(kind, offset, size, link=0):
    return struct.pack("<IIQQQQIIQQ", 0, kind, 0, 0, offset, size, link, 0, 1, 0)


def png(width, height):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))
    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 6, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(b"IDAT" + zlib.compress(bytes(64))) + chunk(b"IEND")


def exr(width, height):
    def attribute(name, kind, value):
        return f"{name}\0{kind}\0".encode() + struct.pack("<I", len(value)) + value
    window = struct.pack("<4i", 0, 0, width - 1, height - 1)
    return b"v/1\1\2\0\0\0" + b"".join(attribute(*each) for each in [
        ("channels", "chlist", b"R\0" + struct.pack("<4i", 2, 0, 1, 1) + b"\0"), ("compression", "compression", b"\3"),
        ("dataWindow", "box2i", window), ("displayWindow", "box2i", window), ("lineOrder", "lineOrder", b"\0"),
        ("pixelAspectRatio", "float", bytes(4)), ("screenWindowCenter", "v2f", bytes(8)),
        ("screenWindowWidth", "float", bytes(4))]) + bytes(9000)


class Limits(ConfinedTest):
    def test_archives(self):
        self.make_archives()
        for name, reason in (("content", "over the format's limit"), ("module", "over the format's limit"),
                             ("levels", "mip levels is not possible")):
            self.assertRegex(self.run_command(f"d4r-archive verify {name}.d4r", 1), reason)
            self.refused(f"d4r-replay {name}.d4r --backend cpu", reason)
        self.refused("d4r-archive extract slices.d4r --image-format png", "would take over 65536 files")

    def test_a_few_records_that_stand_for_terabytes(self):
        self.make_archives()
        self.assertLess((self.folder / "terabytes.d4r").stat().st_size, 1 << 20)
        for name in ("terabyte", "terabytes"):
            self.run_command(f"d4r-archive verify {name}.d4r", megabytes=256)
            self.run_command(f"d4r-archive info {name}.d4r --launch 1", megabytes=256)
        self.refused("d4r-replay terabyte.d4r --backend cpu", "memory")

    def test_a_symbol_that_doubles_at_each_step_is_shown_as_it_is(self):
        self.make_archives()
        self.assertIn("_Z1f1a1b", self.run_command("d4r-archive info symbol.d4r", 0))
        self.run_command("d4r-archive verify symbol_uses.d4r")

    def test_ptx(self):
        def kernel(body):
            return f".entry k() {{ .reg .b32 %r; {body} }}"
        for source, reason in (
                (kernel("{" * 100000 + "}" * 100000), "nested"),
                (kernel("mov.b32 %r, " + "(" * 100000 + "1" + ")" * 100000 + ";"), "nested"),
                (kernel("mov.b32 %r, " + "-~" * 100000 + "1;"), "nested"),
                (kernel("mov.b32 %r, " + "1?1:" * 100000 + "1;"), "nested"),
                (kernel("mov.b32 %r, " + "{" * 100000 + "%r" + "}" * 100000 + ";"), "line 2"),
                (kernel("ld.b32 %r, " + "[" * 100000 + "%r" + "]" * 100000 + ";"), "line 2"),
                (kernel("T: .branchtargets L<2000000000>; brx.idx %r, T;"), "line 2"),
                (".global .b8 g[1] = " + "{" * 100000 + "}" * 100000 + ";" + kernel(""), "nested more than 32 deep"),
                (".global .b64 g[1 << 38];" + kernel(""), "is larger than"),
                (".global .b8 g<2000000000>;" + kernel(""), "variables"),
                (".global .b8 " + "g" * 100000 + "<60000>;" + kernel(""), "more than 255 characters"),
                (kernel(".local .b8 a<5000>; .local .b8 b<5000>;"), "more than 8192 variables and labels"),
                (kernel("T: .branchtargets L<100000>; brx.idx %r, T;"), "more than 8192 variables and labels"),
                (".entry k(.param .b8 p[65537]) {}", "more than 65536 bytes")):
            self.write("k.ptx", PTX_HEADER + source)
            with self.subTest(source[:60]):
                self.assertIn(reason, self.run_command("d4r-ptx translate k.ptx --block 32 -o out", 2))

    def test_ptx_whose_sizes_multiply(self):
        def kernel(body):
            return (".entry k(.param .u64 d) { .reg .b32 r<9999>; .reg .pred p; .reg .f32 f; .reg .b64 a;"
                    f"ld.param.u64 a, [d]; ld.f32 f, [a]; setp.eq.f32 p, f, f; mul.f32 f, f, f; {body} }}")

        def loops(depth, body=""):
            return kernel("".join(f"L{level}: st.u32 [a], 1;" for level in range(depth)) + body +
                          "".join(f"@p bra L{level};" for level in reversed(range(depth))))
        doubling = "".join(f".func f{step + 1}() {{ call f{step}; call f{step}; }}" for step in range(60))
        labels = "".join(f"L{number}:" for number in range(50000))
        table = ".reg .b32 i; T: .branchtargets " + "L," * 100000 + "L; brx.idx i, T; L: ret;"
        stores = "".join(f"st.u32 [a], r{number};" for number in range(4000))
        for source, reason in (
                (kernel(".reg.attribute(;" * 60000), "leave a bracket open"),
                (kernel(".reg .b32 " + "r<1>," * 100000 + "x;"), "hides more than 1000 others"),
                (".func f0() {}" + doubling + kernel("call f60;"), "operands, registers and labels"),
                (f".func g() {{ {labels} ret; }}" + kernel("call g;" * 50000), "operands, registers and labels"),
                (f".func g() {{ {table} }}" + kernel("call g;" * 5000), "operands, registers and labels"),
                (kernel("".join(f"L{each}: @p bra L{each};" for each in range(4000)) + stores), "too many loops"),
                (loops(20000), "to analyse"),
                (loops(200, "{ @p bra E; E: st.u32 [a], 1; }" * 10000), "loops are too large")):
            self.write("k.ptx", PTX_HEADER + source)
            with self.subTest(source[-60:]):
                self.assertIn(reason, self.run_command("d4r-ptx translate k.ptx --block 32 -o out", 2))

    def test_many_kernels_that_reach_many_indirect_calls(self):
        functions = "".join(f".func g{each}() {{ .reg .b64 a; mov.u64 a, g{each}; P: .callprototype _(); call a, P; }}"
                            for each in range(6000))
        kernels = "".join(f".entry k{each}() {{ call g0; }}" for each in range(5000))
        self.write("k.ptx", PTX_HEADER + functions + kernels)
        self.assertIn("cpu: yes", self.run_command("d4r-ptx stats k.ptx --kernel k1", 0))

    def splice(self, source, step, status):
        self.write("k.ptx", ".version 8.1 .target sm_89 .address_size 64\n" + source)
        self.write("recipe.json", json.dumps({"steps": [step]}))
        return self.run_command("d4r-ptx splice k.ptx --recipe recipe.json --original -o out.ptx", status)

    def test_ptx_that_would_be_printed_many_times_over(self):
        name = "n" * 100000
        branches = "brx.idx i, T;" * 20000
        for source in (f".entry k() {{ .reg .b32 i; T: .branchtargets {name}; {branches} {name}: ret; }}",
                       f".entry k() {{ .reg .b64 a; P: .callprototype _(){' ' * 100000}; {'call a, P;' * 20000} }}",
                       f".func {name}() {{}} .func g(); .alias g, {name}; .entry k() {{ {'call g;' * 20000} }}"):
            with self.subTest(source[-60:]):
                self.assertIn("stand for too much text", self.splice(source, {"body": True, "call": "f"}, 2))

    def test_a_splice_names_a_texture_that_is_declared_in_the_kernel(self):
        source = ".entry k() { .global .texref t; .reg .b32 r; txq.width.b32 r, [t]; }"
        self.assertIn("line 2: the .texref t must be declared outside the kernel",
                      self.splice(source, {"body": True, "call": "f"}, 2))

    def test_original_code_cannot_take_an_opaque_parameter_along(self):
        for kind, query in (("texref", "txq.width"), ("samplerref", "txq.filter_mode"), ("surfref", "suq.width")):
            with self.subTest(kind):
                source = f".entry k(.param .{kind} t) {{ .reg .b32 r; {query}.b32 r, [t]; }}"
                self.assertIn(f"only k itself can name its .{kind} parameter t (line 2)",
                              self.splice(source, {"body": True, "call": "f"}, 2))
                self.run_command("d4r-ptx splice k.ptx --recipe recipe.json -o out.ptx", 0)

    def test_a_callees_arguments_begin_after_opaque_parameters(self):
        source = ".entry k(.param .texref t, .param .u64 o) { .reg .b64 a; ld.param.u64 a, [o]; st.u32 [a], 1; }"
        self.splice(source, {"body": True, "call": "f"}, 0)
        spliced = (self.folder / "out.ptx").read_text()
        self.assertRegex(spliced, r"mov.u64 %\w+, o;")
        self.assertNotIn("add.s64", spliced)

    def test_a_splice_costs_no_more_for_what_else_the_module_has(self):
        def kernel(name, body):
            return f".entry {name}() {{ .reg .b16 h; .reg .b64 a; mov.u64 a, 8; {body} }}\n"
        conversion = "cvt.rn.satfinite.e4m3x2.f32 h, 1.0, 2.0; st.b16 [a], h;"
        kernels = "".join(kernel(f"k{number}", conversion) for number in range(20000))
        self.assertEqual(self.splice(kernels, {"body": True, "call": "f_{kernel}"}, 0).count("became a call"), 20000)
        variables = "".join(f".global .b8 v{number};" for number in range(50000))
        said = self.splice(variables + kernel("k", conversion * 30000), {"rewrite": "fp8_conversions", "call": "f"}, 0)
        self.assertIn("rewrote 30000 instructions", said)

    def test_fatbins(self):
        for contents, reason in ((fatbin(zstd_zeros(1), 0x8000, (1 << 30) + 1), "the limit is"),
                                 (fatbin(b"\x28\xb5\x2f\xfd" + bytes(60), 0x8000, 1 << 30), "is damaged"),
                                 (fatbin(bytes(64), 0x2000, 1 << 30), "is damaged"),
                                 (fatbin(zstd_zeros(512), 0x8000, 1 << 26, entries=1000), "over the limit"),
                                 (struct.pack("<IHHQ", 0xBA55ED50, 1, 16, 1 << 40) * 200000, "cut short")):
            self.refused(["d4r-ptx", "extract", self.write("game.dll", contents)], reason)

    def test_cubins_whose_tables_overlap(self):
        count, size = 65535, 1 << 20
        start = 64 + 64 * count
        named = elf_header(190, 64, count) + section(3, start, size) * count + b"n" * size
        self.refused(["d4r-ptx", "extract", self.write("named.cubin", named)], "names overlap")
        headers = 30000
        shared = b"".join(elf_header(190, 64 * left, count) for left in range(headers, 0, -1)) + bytes(64 * count)
        self.refused(["d4r-ptx", "extract", self.write("shared.so", shared)], "over the limit")

        relocations = section(3, start, 8) + section(2, start, 24) + section(9, start + 8, size - 8) * (count - 2)
        self.write("code/relocated.cubin", elf_header(190, 64, count) + relocations + bytes(size))
        self.write("dump/replay-1-k/manifest.txt", "kernel k\nlaunch 1 1 1 1 1 1 0\nargs 0\n")
        self.assertIn("tables overlap", self.run_command("d4r-archive import dump --ptx code -o run.d4r"))

    def test_offload_bundles(self):
        self.make_archives()
        self.write("engine.json", json.dumps({"kernels": [{"match": "store", "file": "k.hsaco"}]}))
        for size, reason in (((1 << 30) + 1, "the limit is"), (1 << 30, "is damaged")):
            self.write("k.hsaco", b"CCOB" + struct.pack("<HHI8x", 1, 1, size) + zstd_zeros(1))
            self.refused("d4r-archive export-model plain.d4r --engine engine.json -o model", reason)

    def test_json_files(self):
        self.make_archives()
        for document, reason in (("[" * 1000000, "nested more than 32 deep"),
                                 ("[" + "0," * (1 << 20) + "0]", "more than 1048576 values"),
                                 (json.dumps({str(key): 0 for key in range(100000)}), "more than 4096 keys"),
                                 (json.dumps({"k" * 100000: [0] * 100000}), "more than 1024 bytes"),
                                 (" " * (64 << 20) + "{}", "the limit is")):
            self.refused(["d4r-replay", "plain.d4r", "--backend", "cpu", "--engine", self.write("a.json", document)],
                         reason)
        self.write("a.json", "[" * 1000000)
        self.refused("d4r-replay plain.d4r --backend cpu --stages a.json", "nested more than 32 deep")
        self.refused("d4r-ptx splice plain.d4r --recipe a.json", "nested more than 32 deep")
        self.refused("d4r-compare --merge a.json", "nested too deeply")

    def test_shards_that_cannot_be_joined_still_give_a_report(self):
        self.make_archives()
        for shard in (1, 2):
            self.run_command(f"d4r-replay names.d4r --backend cpu --shard {shard}/2 --json {shard}.json")
            report = json.loads((self.folder / f"{shard}.json").read_text())
            self.write(f"{shard}.json", json.dumps({**report, "fallbacks": [{"kernel": "k"}]}))
        self.refused("d4r-compare --merge 1.json 2.json --json joined.json", "is not whole")
        self.assertEqual(json.loads((self.folder / "joined.json").read_text())["verdict"], "error")

    def test_manifests(self):
        self.make_archives()
        self.write("k.ptx", STORING_KERNEL)
        doubling = {"p0": {}, **{f"p{step + 1}": {"use": [f"p{step}"] * 2} for step in range(60)}}
        for outer, keys, reason in (({"presets": doubling}, {}, "presets more than 256 times"),
                                    ({"extends": "engine.json"}, {}, "in a circle"),
                                    ({}, {"when": "(" * 100000}, "more than 200 terms"),
                                    ({}, {"match": "((a{255}){255}){255}"}, "limits of a pattern"),
                                    ({}, {"match": "(" * 30 + "a" + ")+" * 30}, "limits of a pattern"),
                                    ({}, {"match": "(" * 100000}, "limits of a pattern"),
                                    ({}, {"match": "((a*)*|b*){100}"}, "two ways to match nothing"),
                                    ({}, {"match": r"\b" * 100}, "two ways to match nothing"),
                                    ({}, {"match": r"(|)(\1\1)*"}, "back reference"),
                                    ({}, {"match": r"(a*)*b\1"}, "back reference"),
                                    ({}, {"match": r"(.*)\1\1\1\1\1"}, "back reference")):
            self.write("engine.json", json.dumps({**outer, "kernels": [{"match": "store", "file": "k.ptx", **keys}]}))
            self.refused("d4r-replay plain.d4r --backend cpu --engine engine.json", reason)

    def test_documents_whose_sizes_multiply(self):
        self.make_archives()
        entry = {"match": "store", "file": self.write("k.ptx", STORING_KERNEL)}
        large = {**entry, "description": "x" * 500000}
        presets = {"a": {"outputs": ["pointer(0)"] * 30000}, "b": {"use": ["a"] * 250}}
        stages = [{"name": f"s{number}", "at": "1"} for number in range(30000)]
        for option, document in (("--engine", {"defaults": large, "kernels": [{}] * 100000}),
                                 ("--engine", {"kernels": [{**large, "dispatches": [{}] * 100000}]}),
                                 ("--engine", {"presets": presets, "kernels": [entry]}),
                                 ("--engine", {"kernels": [{**entry, "match": f"({'a' * 1000}){{600}}"}] * 200}),
                                 ("--engine", {"kernels": [{**entry, "match": "a{0,1900}"}] * 20000}),
                                 ("--engine", {"kernels": [{**entry, "match": "a{0,1900}.*?x.*?y.*?"}] * 20000}),
                                 ("--stages", {"kernel": "a" * 200000, "stages": stages})):
            self.write("a.json", json.dumps(document))
            self.refused(f"d4r-replay plain.d4r --backend cpu {option} a.json", "stands for more than 256 MiB")

    def test_a_pattern_may_list_hundreds_of_kernels(self):
        self.make_archives()
        pattern = "|".join(f"layer_{number}[]{{]{{1,2}}" for number in range(300)) + "|sto[[:alpha:]]+"
        self.assertIn("store", self.run_command(["d4r-archive", "info", "plain.d4r", "--kernel", pattern], 0))

    def test_everyday_patterns_may_have_parts_that_match_nothing(self):
        self.make_archives()
        words = "|".join(rf"\blayer_{number}\b" for number in range(300))
        optional = "|".join(f"^layer_{number}(_.*)?$" for number in range(300))
        lazy = "|".join(f"layer_{number}.*?x.*?" for number in range(100))
        twice_optional = "|".join(f"layer_{number}(.*)?" for number in range(100))
        for pattern in (words + "|store", optional + "|store", f"^({lazy}|store)$", twice_optional + "|store",
                        "^(.*)?st(o|)(r*)*.*?e.*?$"):
            self.assertIn("store", self.run_command(["d4r-archive", "info", "plain.d4r", "--kernel", pattern], 0))

    def test_a_pattern_may_refer_back_to_a_group(self):
        self.make_archives()
        for pattern in (r"(x*)store\1", r"^(s)(t)[a-z]+(_\2)?$"):
            self.run_command(["d4r-replay", "plain.d4r", "--backend", "cpu", "--kernel", pattern], 0)
        said = self.run_command(["d4r-replay", "plain.d4r", "--backend", "cpu", "--kernel", r"(s)tore\1"], 2)
        self.assertIn("matches none", said)

    def test_pictures(self):
        array = b"{'descr': '<f4', 'fortran_order': False, 'shape': (30000, 30000)}"
        for name, contents, reason in (("a.png", png(30000, 30000), "ends early"),
                                       ("a.png", png(1 << 30, 1 << 30), "over the limit"),
                                       ("a.exr", exr(30000, 8000), "ends early"),
                                       ("a.exr", exr(1 << 20, 1 << 20), "over the limit"),
                                       ("a.npy", b"\x93NUMPY\1\0" + struct.pack("<H", len(array)) + array,
                                        "do not fit")):
            self.refused(["d4r-compare", self.write(name, contents), name], reason)

    def test_dumps_whose_sizes_are_not_their_files(self):
        self.write("dump/replay-1-k/manifest.txt", f"kernel k\nlaunch 1 1 1 1 1 1 0\nargs 0\nalloc 0 1000 {1 << 39}\n")
        self.write("dump/replay-1-k/alloc-0.bin", "short")
        self.write(f"dump/launch-1-k-arg0-surface-{(1 << 32) - 1}x{(1 << 32) - 1}x4-fmt32.bin", "short")
        self.assertIn("1 marked as flawed", self.run_command("d4r-archive import dump -o run.d4r"))

    def test_dumps_whose_many_kernels_share_many_variables(self):
        names = ",".join(f"v{number}" for number in range(30000))
        kernels = "".join(f".entry k{number}() {{}}" for number in range(30000))
        self.write("code/k.ptx", f"{PTX_HEADER} .global .b8 {names}; .func g() {{ {names} }} {kernels}")
        self.write("dump/replay-1-k1/manifest.txt", "kernel k1\nlaunch 1 1 1 1 1 1 0\nargs 0\n")
        self.assertIn("the module's variables", self.run_command("d4r-archive import dump --ptx code -o run.d4r"))

    def test_files_that_are_read_whole(self):
        with open(self.folder / "large.dll", "wb") as file:
            file.truncate((1 << 34) + 1)
        self.refused("d4r-ptx extract large.dll", "over the limit")
        self.refused("d4r-ptx extract /dev/zero", "over the limit", megabytes=2048)


if __name__ == "__main__":
    unittest.main()
