// What the archive tools do with presented images.
#include "formats/presented.h"

#include "formats/files/picture.h"
#include "tests/commands/archive/tools.h"

namespace d4r::test {
namespace {

class PresentedImages : public ArchiveTools {
protected:
    static constexpr ImageShape shape{{ChannelFormat::unorm8x4, 4}, 3, 2};

    static Bytes texels_of(std::uint32_t frame) { return bytes_from(Values{1, 2, 3, 4, 5, 0xff000000 + frame}); }

    // Three frames, of which the second has no image. `spoil` gets the last image.
    void write_run(const std::function<void(PresentedImage&)>& spoil = [](PresentedImage&) {}) const {
        Recording recording(folder / "run.d4r", ".version 7.0\n.target sm_80\n.address_size 64\n.entry idle() {ret;}");
        for (const std::uint32_t frame : {1, 2, 3}) {
            recording.frame = frame;
            recording.launch("idle", {});
            recording.launch("idle", {});
            PresentedImage image{frame, shape, recording.writer.store(texels_of(frame)), 44};
            if (frame == 3) {
                spoil(image);
            }
            if (frame != 2) {
                recording.writer.write(image);
            }
        }
        recording.writer.finish();
    }

    std::string frames_in(const std::string& archive) const {
        return nlohmann::json::parse(run({"archive", "info", "--json", archive}).output)["presented_frames"].dump();
    }
};

TEST_F(PresentedImages, AreListedVerifiedAndExtracted) {
    write_run();
    EXPECT_THAT(expect(0, {"archive", "info", "run.d4r"}), HasSubstr("the presented images of 2 frames"));
    EXPECT_EQ(frames_in("run.d4r"), "[1,3]");
    expect(0, {"archive", "verify", "run.d4r"});
    expect(0, {"archive", "extract", "run.d4r", "--frames", "2-3", "--presented", "--image-format", "png", "-o", "a"});
    EXPECT_EQ(read_picture(folder / "a/presented/frame-000003.png").texels, texels_of(3));
    EXPECT_FALSE(std::filesystem::exists(folder / "a/presented/frame-000001.png"));
    expect(0, {"archive", "extract", "run.d4r", "-o", "all"});
    EXPECT_EQ(read_file(folder / ("all/presented/frame-000001." + shape.texel.name())), texels_of(1));
}

TEST_F(PresentedImages, GoWithTheirFramesButNotWithOtherResults) {
    write_run();
    expect(0, {"archive", "slice", "run.d4r", "--launch", "4-5", "-o", "slice.d4r"});
    EXPECT_EQ(frames_in("slice.d4r"), "[3]");
    const ArchiveReader slice(folder / "slice.d4r");
    const PresentedImage image = slice.presented_image(3).value_or(PresentedImage{});
    EXPECT_EQ(slice.read(image.texels), texels_of(3));
    EXPECT_EQ(image.vulkan_format, 44U);

    expect(0, {"replay", "run.d4r", "--backend", "cpu", "-o", "replayed.d4r"});
    EXPECT_EQ(frames_in("replayed.d4r"), "[]");
    EXPECT_THAT(expect(2, {"archive", "extract", "replayed.d4r", "--presented"}), HasSubstr("--keep-presented"));
}

TEST_F(PresentedImages, AreFoundWithoutAnIndex) {
    write_run();
    std::filesystem::resize_file(folder / "run.d4r", std::filesystem::file_size(folder / "run.d4r") - 1);
    EXPECT_EQ(frames_in("run.d4r"), "[1,3]");
}

TEST_F(PresentedImages, DamageFailsVerificationButNotReplay) {
    const std::pair<std::function<void(PresentedImage&)>, const char*> faults[] = {
        {[](PresentedImage& image) { image.shape.width = 4; }, "cannot be 4x2"},
        {[](PresentedImage& image) { image.shape.depth = 1; }, "cannot be"},
        {[](PresentedImage& image) { image.texels.root.low ^= 1; }, "not in the archive"},
        {[](PresentedImage& image) { image.frame = 1; }, "more than one presented image"}};
    for (const auto& [spoil, message] : faults) {
        write_run(spoil);
        EXPECT_THAT(expect(1, {"archive", "verify", "run.d4r"}), HasSubstr(message));
        expect(2, {"archive", "extract", "run.d4r", "--presented"});
        expect(0, {"replay", "run.d4r", "--backend", "cpu", "--html", "report.html"});
    }
}

}  // namespace
}  // namespace d4r::test
