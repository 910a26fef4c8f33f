"""d4r-compare on files and frame folders, with scikit-image and NumPy as the judges of its figures."""
import os
import pty
import struct
import subprocess
import unittest

from rig import BIN, CommandTest, skip_script

try:
    import numpy as np
    from PIL import Image
    from skimage.metrics import peak_signal_noise_ratio, structural_similarity
except ImportError as error:
    skip_script(error)

WIDTH, HEIGHT = 131, 83  # more than one chunk and one band, and rows that end within a vector
SIZE = ["--size", f"{WIDTH}x{HEIGHT}"]


def scene(channels=4, time=0):
    y, x, channel = np.mgrid[:HEIGHT, :WIDTH, :channels]
    return 0.6 + 0.8 * np.sin((x + 3 * time) * 0.11 + channel) * np.cos(y * 0.07)


def noisy(values, amount=0.02):
    return values + np.random.default_rng(1).normal(0, amount, values.shape)


def packed(values):
    codes = np.round(values.clip(0, 1) * [1023, 1023, 1023, 3]).astype(np.uint32)
    return (codes << np.array([0, 10, 20, 30], np.uint32)).sum(axis=2, dtype=np.uint32), codes / [1023, 1023, 1023, 3]


def stored(kind, scale=1, divisor=1, low=0):
    def store(values):
        codes = (values if scale == 1 else np.round(values.clip(low, 1) * scale)).astype(kind)
        return codes, codes.astype(np.float64) / divisor
    return store


def exr_of(planes):
    """An uncompressed scanline file of half floats, as the format's specification lays it out."""
    height, width = next(iter(planes.values())).shape
    names = sorted(planes)
    window = struct.pack("<4i", 0, 0, width - 1, height - 1)
    channels = b"".join(name.encode() + struct.pack("<x4i", 1, 0, 1, 1) for name in names) + b"\0"
    head = struct.pack("<2i", 20000630, 2)
    for name, kind, value in (
            ("channels", "chlist", channels), ("compression", "compression", b"\0"), ("dataWindow", "box2i", window),
            ("displayWindow", "box2i", window), ("lineOrder", "lineOrder", b"\0"),
            ("pixelAspectRatio", "float", struct.pack("<f", 1)), ("screenWindowCenter", "v2f", bytes(8)),
            ("screenWindowWidth", "float", struct.pack("<f", 1))):
        head += f"{name}\0{kind}\0".encode() + struct.pack("<i", len(value)) + value
    rows = [b"".join(planes[name][y].astype(np.float16).tobytes() for name in names) for y in range(height)]
    starts = len(head) + 1 + 8 * height + np.arange(height, dtype="<u8") * (8 + len(rows[0]))
    lines = b"".join(struct.pack("<2i", y, len(row)) + row for y, row in enumerate(rows))
    return head + b"\0" + starts.tobytes() + lines


# The channels, how values are stored and what they then stand for, and the format's range.
FORMATS = {"rgba16f": (4, stored(np.float16), 1), "rg16f": (2, stored(np.float16), 1),
           "r16f": (1, stored(np.float16), 1), "rgba32f": (4, stored(np.float32), 1),
           "rgba8": (4, stored(np.uint8, 255, 255), 1), "rg16": (2, stored(np.uint16, 65535, 65535), 1),
           "rgba8_snorm": (4, stored(np.int8, 127, 127, -1), 2), "r16u": (1, stored(np.uint16, 65535), 65535),
           "r32u": (1, stored(np.uint32, 2**32 - 1), 2**32 - 1), "rgb10_a2": (4, packed, 1)}


class Files(CommandTest):
    def figures(self, *words, status=1, **settings):
        return self.compare(*words, status=status, **settings)["launches"][0]["resources"][0]

    def write_pair(self, expected, actual, name="rgba16f"):
        values = []
        for side, image in ("a", expected), ("b", actual):
            codes, decoded = FORMATS[name][1](image)
            codes.tofile(self.folder / f"{side}.{name}")
            values.append(decoded)
        return [f"a.{name}", f"b.{name}", *SIZE], *values

    def expect_metrics(self, found, expected, actual, peak):
        self.assertAlmostEqual(found["psnr"], peak_signal_noise_ratio(expected, actual, data_range=peak), delta=1e-4)
        self.assertAlmostEqual(found["ssim"], structural_similarity(expected, actual, data_range=peak, channel_axis=2),
                               delta=1e-6)
        self.assertAlmostEqual(found["mean_error"] / np.abs(expected - actual).mean(), 1, delta=1e-5)

    def test_every_format_agrees_with_scikit_image(self):
        for name, (channels, _, peak) in FORMATS.items():
            other = scene(channels)
            other[20:75, 9:120] = noisy(other)[20:75, 9:120]
            words, expected, actual = self.write_pair(scene(channels), other, name)
            error = np.abs(expected - actual)
            rows, columns = np.nonzero(error.any(axis=2))
            for portable in "01":
                with self.subTest(format=name, portable=portable):
                    found = self.figures(*words, environment={"D4R_CPU_PORTABLE": portable})
                    self.expect_metrics(found, expected, actual, peak)
                    self.assertAlmostEqual(found["channel_psnr"][0], peak_signal_noise_ratio(
                        expected[..., 0], actual[..., 0], data_range=peak), delta=1e-4)
                    self.assertEqual(found["differing_pixels"], len(rows))
                    self.assertEqual(found["bounding_box"], {
                        "x": columns.min(), "y": rows.min(), "width": columns.ptp() + 1, "height": rows.ptp() + 1,
                        "level": 0})
                    worst = found["worst_pixel"]
                    self.assertAlmostEqual(error[worst["y"], worst["x"], worst["channel"]], error.max(), delta=1e-6)

    def test_each_definition_of_psnr(self):
        words, expected, actual = self.write_pair(scene(), noisy(scene()))
        colour = expected[..., :3], actual[..., :3]
        for options, name, sides, peak in (
                (["--psnr", "rgb"], "rgb", colour, 1),
                (["--psnr", "clipped-rgb"], "clipped-rgb", [side.clip(0, 1) for side in colour], 1),
                (["--psnr", "reference-peak"], "reference-peak", (expected, actual), np.abs(expected).max()),
                (["--psnr", "reference-peak", "--ignore", "channels=a"], "reference-peak", colour, colour[0].max()),
                (["--psnr-clip", "--psnr-peak", "0.5", "--psnr", "rgb"], "custom",
                 [side.clip(0, 0.5) for side in colour], 0.5)):
            with self.subTest(options=options):
                report = self.compare(*words, *options, status=1)
                self.assertEqual(report["psnr_definition"], name)
                self.assertIn(f'PSNR is "{name}"', self.result.stdout)
                self.expect_metrics(report["launches"][0]["resources"][0], *sides, peak)

    def test_ignored_rectangles_count_in_no_figure(self):
        reference, other = scene(), noisy(scene())
        reference[60:, :40] = 100
        other[70:, 20:] = np.nan
        words, expected, actual = self.write_pair(reference, other)
        self.compare(*words, "--min-psnr", 0, status=1)
        kept = np.ones((HEIGHT, WIDTH), bool)
        kept[60:, :40] = kept[70:, 20:] = False
        found = self.figures(*words, "--ignore", "rectangle=40x999+0+60", "--ignore", "Rectangle = 999x13+20+70,",
                             "--psnr", "reference-peak", "--min-psnr", 30, status=0)
        self.assertAlmostEqual(found["psnr"], peak_signal_noise_ratio(
            expected[kept], actual[kept], data_range=expected[kept].max()), delta=1e-4)
        self.assertIn("were ignored", self.result.stdout)
        self.compare(*words, "--ignore", "rectangle=999x999+0+0", status=2)

    def test_each_limit_holds_at_its_figure(self):
        words, expected, actual = self.write_pair(scene() + 1, noisy(scene() + 1))
        found = self.figures(*words)
        codes = [side.astype(np.float16).view(np.int16).astype(int) for side in (expected, actual)]
        self.assertEqual(found["largest_ulps"], np.abs(codes[0] - codes[1]).max())
        for option, figure, step in (
                ("--min-psnr", found["psnr"], 0.01), ("--min-ssim", found["ssim"], 1e-5),
                ("--max-ulps", found["largest_ulps"], -1), ("--max-error", found["largest_error"], -1e-6),
                ("--max-mean-error", found["mean_error"], -1e-6),
                ("--max-differing-share", found["differing_bytes"] / found["size"], -1e-6)):
            self.compare(*words, option, figure, status=0)
            self.compare(*words, option, figure + step, status=1)

    def test_ssim_can_be_left_out_unless_a_gate_needs_it(self):
        words, _, _ = self.write_pair(scene(), noisy(scene()))
        whole = self.figures(*words)
        self.assertEqual(self.figures(*words, "--no-ssim"), {**whole, "ssim": None})
        self.compare(*words, "--no-ssim", "--min-ssim", whole["ssim"], status=0)
        self.compare(*words, "--no-ssim", "--min-ssim", whole["ssim"] + 1e-5, status=1)

    def test_a_gate_on_values_asks_for_a_type(self):
        for name, value in ("a.bin", 1), ("b.bin", 1.0000001):
            np.full(4, value, np.float32).tofile(self.folder / name)
        self.compare("a.bin", "b.bin", "--max-ulps", 1, status=1)
        self.assertIn("--type f32", self.result.stdout)
        self.compare("a.bin", "b.bin", "--max-ulps", 1, "--type", "f32", status=0)

    def test_arrays_are_compared_by_their_type(self):
        expected = np.linspace(1, 1.5, 40000)
        actual = expected.copy()
        actual.view(np.int64)[[5, 6, 9000, 30000]] += [1, 1, 3, 100]
        np.save(self.folder / "a.npy", expected)
        np.save(self.folder / "b.npy", actual)
        found = self.figures("a.npy", "b.npy", "--max-ulps", 100, status=0)
        self.assertEqual([part["offset"] for part in found["ranges"]], [40, 72000, 240000])
        values = found["values"][0]
        self.assertEqual([(part["from"], part["count"]) for part in values["ulp_histogram"]], [(1, 2), (3, 1), (65, 1)])
        self.assertEqual(values["largest_relative_error"], ((actual - expected) / expected).max())
        self.compare("a.npy", "b.npy", "--min-ssim", 0, status=1)
        np.save(self.folder / "b.npy", expected.reshape(2, -1))
        self.assertIn("f64[2, 20000]", self.compare("a.npy", "b.npy", status=1)["launches"][0]["message"])

    def test_pictures_of_other_kinds(self):
        sides = [(side.clip(0, 1) * 255).astype(np.uint8) for side in (scene(3), noisy(scene(3)))]
        Image.fromarray(sides[0]).save(self.folder / "a.PNG")
        np.save(self.folder / "b.npy", sides[1])
        self.expect_metrics(self.figures("a.PNG", "b.npy"), sides[0] / 255, sides[1] / 255, 1)
        scene().astype(np.float16).tofile(self.folder / "half.bin")
        np.save(self.folder / "wide.npy", scene().astype(np.float16).astype(np.float32))
        self.compare("wide.npy", "half.bin", *SIZE, "--format", "rgba16f", status=0)

    def test_exr_files_and_their_other_channels(self):
        _, expected, actual = self.write_pair(scene(), noisy(scene()))
        planes = dict(zip("RGBA", np.moveaxis(expected, 2, 0)))
        for name, more in ("a.exr", {}), ("near.exr", {"Z": planes["R"]}), ("far.exr", {"Z": planes["G"]}):
            (self.folder / name).write_bytes(exr_of({**planes, **more}))
        self.compare("a.exr", "a.rgba16f", *SIZE, status=0)
        self.expect_metrics(self.figures("a.exr", "b.rgba16f", *SIZE), expected, actual, 1)
        self.compare("near.exr", "far.exr", status=2)
        self.assertIn("in far.exr: these channels are not read: Z", self.result.stdout)
        self.compare("near.exr", "far.exr", "--allow-flawed", status=0)

    def test_arrays_in_folders_keep_every_bit(self):
        for name, error in ("a", 0), ("b", 1e-12):
            (self.folder / name).mkdir()
            np.save(self.folder / name / "layer1.npy", np.full((8, 8), 0.1 + error))
            (self.folder / name / "weights.bin").write_text(name)
            self.run_command("d4r-archive", "import", name, "-o", f"{name}.d4r", status=0)
        report = self.compare("a", "b", status=1)
        self.assertEqual(report["launches"][0]["resources"][0]["values"][0]["differing_values"], 64)
        self.assertIn("Only frames are compared, so not b/weights.bin.", report["warnings"])
        self.compare("a.d4r", "b.d4r", status=2)
        self.assertIn("rounded to 32 bits", self.result.stdout)
        (self.folder / "b/layer2.npy").symlink_to("nowhere")
        self.compare("b", "b", status=2)

    def test_arrays_keep_their_shapes_and_take_a_given_type(self):
        for name, array in (("largest", np.full((8, 8), 0x7e, np.uint8)), ("nan", np.full((8, 8), 0x7f, np.uint8)),
                            ("three", np.ones((8, 8, 3), np.float16)), ("four", np.ones((8, 8, 4), np.float32))):
            np.save(self.folder / name, array)
        found = self.figures("largest.npy", "nan.npy", "--type", "e4m3", "--max-ulps", 1)
        self.assertEqual(sum(part["nan_mismatches"] for part in found["values"]), 64)
        self.assertIn("f16[8, 8, 3]", self.compare("three.npy", "four.npy", status=1)["launches"][0]["message"])

    def test_no_false_pass(self):
        for name, contents in ("short", b"\0" * 8), ("long", b"\0" * 9), ("empty", b""), ("bad.png", b"x"):
            (self.folder / name).write_bytes(contents)
        (self.folder / "nothing").mkdir()
        self.compare("short", "long", "--max-differing-share", "100%", "--allow-unpaired", status=1)
        for name in "empty", "bad.png", "nothing", "absent", "absent/too":
            self.assertIn(name, self.compare(name, name, status=2)["reason"])
        self.compare("short", "short", "--kernel", "other", status=2)
        self.compare("short", "short", "--gate", "misspelt:exact", status=2)
        same_place, zeros = self.compare("short", "./short", status=0)["warnings"]
        self.assertIn("same place", same_place)
        self.assertIn("all zeros", zeros)
        self.run_command("d4r-compare", "short", "long", "--junit", "./long", status=2)
        self.assertEqual((self.folder / "long").read_bytes(), b"\0" * 9)

    def write_frames(self, name, times, amount=0.0):
        (self.folder / name).mkdir()
        for frame, time in enumerate(times, 1):
            noisy(scene(time=time), amount).astype(np.float16).tofile(self.folder / name / f"{name}.raw.frame{frame}")

    def test_a_late_side_is_noticed(self):
        self.write_frames("cuda", [0, 0, 1, 2, 3], 0.001)
        self.write_frames("vulkan", [0, 1, 2, 3, 4])
        self.write_frames("rough", [0, 1, 2, 3], 0.1)
        gate = [*SIZE, "--min-psnr", 50]
        self.assertEqual(self.compare("vulkan", "cuda", *gate, status=1)["better_frame_offset"], 1)
        self.assertIn("cuda seems to be 1 frame late", self.result.stdout)
        self.assertEqual(self.compare("cuda", "vulkan", *gate, status=1)["better_frame_offset"], -1)
        self.assertEqual(self.compare("vulkan", "cuda", *gate, "--frame-offset", 1, status=0)["counts"]["within"], 4)
        self.compare("cuda", "vulkan", *gate, "--frame-offset", -1, status=0)
        report = self.compare("vulkan", "rough", *SIZE, "--min-psnr", 10, status=1)
        self.assertIsNone(report["better_frame_offset"])
        self.assertEqual([(part["side"], part["frame"]) for part in report["unpaired"]], [("reference", 5)])
        self.compare("vulkan", "rough", *SIZE, "--min-psnr", 10, "--allow-unpaired", status=0)

    def test_two_harness_runs_in_one_folder(self):
        def save(**times):
            for name, time in times.items():
                scene(time=time).astype(np.float16).tofile(self.folder / name.replace("_", "."))
        save(a_frame1=0, a_frame2=1, a=1, b_frame1=5, b_frame2=1, b=1)
        self.assertEqual([launch["verdict"] for launch in self.compare("a", "b", *SIZE, status=1)["launches"]],
                         ["different", "identical"])
        save(b_frame1=0)
        self.compare("a", "b", *SIZE, status=0)
        save(b=7)
        self.assertEqual(self.compare("a", "b", *SIZE, status=1)["unpaired"][0]["kernel"], "frame:last")

    def test_dump_folders_pair_whatever_their_numbers_and_addresses(self):
        for name, number, base, image in ("a", 7, 0x7f0000, scene()), ("b", 12, 0x9a0000, noisy(scene(), 0.001)):
            (self.folder / name).mkdir()
            start = self.folder / name / f"launch-{number:03}-blur"
            np.arange(64, dtype=np.uint8).tofile(f"{start}-arg000-buffer-base{base:#x}+0x0-fmt-1.bin")
            image.astype(np.float16).tofile(f"{start}-arg024-surface-{WIDTH}x{HEIGHT}x4-fmt16.bin")
        resources = self.compare("a", "b", status=1)["launches"][0]["resources"]
        self.assertEqual([(part["route_offset"], part["verdict"]) for part in resources],
                         [(0, "identical"), (24, "different")])
        self.assertEqual(self.compare("a", "b", "--gate", "blur:min-psnr=55", status=0)["warnings"], [])
        stale = self.folder / "b/launch-012-blur-arg024-surface-1x1x4-fmt16.bin"
        stale.write_bytes(bytes(8))
        self.assertIn("also a dump of that launch", self.compare("b", "b", status=2)["gaps"][0])
        stale.unlink()
        surface = next((self.folder / "b").glob("*surface*"))
        whole = surface.read_bytes()
        surface.write_bytes(whole[:100])
        self.compare("a", "b", status=2)
        self.compare("a", "b", "--allow-flawed", status=1)
        self.assertIn("has a result only in a", self.result.stdout)
        surface.write_bytes(whole)
        next((self.folder / "b").glob("*buffer*")).write_bytes(bytes(range(32)))
        self.compare("a", "b", "--gate", "blur:min-psnr=55", status=1)

    def test_progress_shows_on_a_terminal_only(self):
        self.write_frames("run", [0, 1])
        self.assertEqual(self.run_command("d4r-compare", "run", "run", *SIZE, status=0).stderr, "")
        near, far = pty.openpty()
        subprocess.run([BIN / "d4r-compare", "run", "run", *SIZE], cwd=self.folder, stdout=subprocess.DEVNULL,
                       stderr=far, env={**os.environ, "TERM": "xterm"}, check=True)
        os.close(far)
        self.assertIn(b"0/2 compared", os.read(near, 4096))
        os.close(near)


if __name__ == "__main__":
    unittest.main()
