// The GLSL compiler, built in and as a program.
#include "replay/vulkan/glsl.h"

#include "formats/files.h"
#include "replay/vulkan/shader.h"
#include "tests/replay/vulkan/rig.h"

namespace d4r::replay::vulkan {
namespace {

// The parameter is the value of D4R_GLSLANG.
class Glsl : public testing::TestWithParam<const char*> {
protected:
    void SetUp() override { setenv("D4R_GLSLANG", GetParam(), 1); }
    void TearDown() override { unsetenv("D4R_GLSLANG"); }

    std::filesystem::path file(const std::string& name, const std::string& contents) const {
        std::filesystem::path path = folder_.path() / "my $haders" / name;
        std::filesystem::create_directories(path.parent_path());
        write_file(path, bytes_of(contents));
        return path;
    }

    // Debian 12's program is too old to be told of the extension.
    static std::string header() {
        return *GetParam() == 0 ? "#version 460\n\n"
                                : "#version 460\n#extension GL_GOOGLE_include_directive : require\n";
    }

private:
    test::ScratchFolder folder_;
};

TEST_P(Glsl, TakesIncludesAndDefines) {
    const auto source = file("main.comp", header() + R"(
        #include "parts/size.glsl"
        #include "height.glsl"
        layout(local_size_x = WIDTH, local_size_y = HEIGHT, local_size_z = DEPTH) in;
        void main() {})");
    const auto size = file("parts/size.glsl", "#include \"width.glsl\"\n");
    const auto width = file("parts/width.glsl", "#define WIDTH 4\n");
    const auto height = file("first/height.glsl", "#define HEIGHT 3\n");
    const auto hidden = file("second/height.glsl", "#define HEIGHT 5\n");
    const CompiledKernel compiled =
        compile_glsl({source, {{"DEPTH", "(1 + 1)"}}, {height.parent_path(), hidden.parent_path()}});
    EXPECT_EQ(describe_shader(SpirvModule(compiled.image), "main", {}).workgroup, (Dimensions{4, 3, 2}));
    EXPECT_THAT(compiled.files_read, testing::UnorderedElementsAre(source, size, width, height));
    EXPECT_THAT(glsl_compiler_identity(), testing::ContainsRegex("lslang.*[0-9]+\\.[0-9]+"));
}

TEST_P(Glsl, GivesTheFileAndLineOfAnError) {
    const auto part = file("part.glsl", "\n\nint f() { return missing; }\n");
    const auto error_in = [&](const std::string& source) {
        return message_of<Error>([&] { compile_glsl({file("main.comp", header() + source)}); });
    };
    EXPECT_THAT(error_in("#include \"part.glsl\"\nvoid main() {}"),
                testing::StartsWith(part.string() + ":3: error: 'missing' : undeclared identifier"));
    EXPECT_THAT(error_in("\n#include \"absent.glsl\"\n"), testing::ContainsRegex("main.comp:4: error: .*absent.glsl"));
    EXPECT_THAT(error_in("void other() {}"), HasSubstr("entry point"));
}

INSTANTIATE_TEST_SUITE_P(Compilers, Glsl, testing::Values("", "glslangValidator"),
                         [](const auto& each) { return each.index == 0 ? "BuiltIn" : "Program"; });

TEST(GlslPrograms, AreSuggestedForUnknownExtensionsAndNamedWhenAbsent) {
    const test::ScratchFolder folder;
    write_file(folder / "a.comp", bytes_of("#version 460\n#extension GL_EXT_of_the_future : require\nvoid main() {}"));
    const auto compile = [&] { compile_glsl({folder / "a.comp"}); };
    unsetenv("D4R_GLSLANG");
    EXPECT_THAT(message_of<Error>(compile), HasSubstr("set D4R_GLSLANG to a newer glslang"));
    setenv("D4R_GLSLANG", (folder / "absent").c_str(), 1);
    EXPECT_THAT(message_of<Error>(compile), HasSubstr("absent, which D4R_GLSLANG names, cannot be run"));
    unsetenv("D4R_GLSLANG");
}

}  // namespace
}  // namespace d4r::replay::vulkan
