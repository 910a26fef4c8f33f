// Every kind of file that people write, in each of the ways that their editors and shells save it.
#include <map>

#include "replay/nvrtc/nvrtc.h"
#include "tests/replay/engine/fixture.h"

namespace d4r::replay::engine {
namespace {

std::string with_crlf(const std::string& contents) {
    std::string saved;
    for (const char character : contents) {
        saved += character == '\n' ? "\r\n" : std::string(1, character);
    }
    return saved;
}

// Of ASCII only.
std::string in_utf16(const std::string& contents, bool is_big_endian) {
    std::string saved;
    for (const char character : contents) {
        saved += is_big_endian ? std::string{'\0', character} : std::string{character, '\0'};
    }
    return saved;
}

struct SavedForm {
    const char* name;
    std::string (*save)(const std::string&);
};

const SavedForm saved_forms[] = {
    {"WithNoLastLineEnd", [](const std::string& clean) { return clean.substr(0, clean.find_last_not_of('\n') + 1); }},
    {"ByNotepad", [](const std::string& clean) { return "\xEF\xBB\xBF" + with_crlf(clean); }},
    {"ByPowerShell", [](const std::string& clean) { return "\xFF\xFE" + in_utf16(with_crlf(clean), false); }},
    {"InBigEndian", [](const std::string& clean) { return "\xFE\xFF" + in_utf16(clean, true); }},
};

// With comments, trailing commas, and keywords and extensions in capitals.
const std::map<std::string, std::string> typed_files = {
    {"ptx.json",
     "// mine\n{\"kernels\": [{\"match\": \"raise\", \"file\": \"copy \\u00e9.PTX\", \"backend\": \"CPU\",},]}\n"},
    {"cuda.json", R"({"kernels": [{"match": "raise", "file": "raise.CU", "includes": ["common"]}]})"},
    {"glsl.json", R"({"kernels": [{"match": "raise", "file": "shaders/raise.COMP", "convention": "PTX2GLSL"}]})"},
    {"common/step.h", "#include \"one.h\"\n#define STEP \\\n    ONE\n"},
    {"common/one.h", "#define ONE 1\n"},
    {"raise.CU", R"(#include <step.h>
extern "C" __global__ void raise(const unsigned* from, unsigned* to) { to[threadIdx.x] = from[threadIdx.x] + STEP; }
)"},
    {"shaders/raise.COMP", R"(#version 460
#extension GL_EXT_buffer_reference : require
#include "../common/step.h"
layout(local_size_x = 4) in;
layout(buffer_reference, std430) buffer Words { uint at[]; };
layout(binding = 0, std430) readonly buffer Arguments { Words from; Words to; };
void main() { to.at[gl_LocalInvocationID.x] = from.at[gl_LocalInvocationID.x] + STEP; }
)"},
    {"stages.json",
     "{\"kernel\": \"raise\", /* why */\n\"stages\": [{\"name\": \"sum\", \"at\": \"After LD.global 1\"},]}\n"},
    {"recipe.json",
     "{\"unlinked\": \"Original\", // why\n\"steps\": [{\"replace\": \"add.u32 1\", \"call\": \"f\"},]}\n"},
    {"model/rr.txt", "D4RR0001\n# mine\nPreset 5\nSTAGE raise none.spv 32 - - -\n"},
};

class SavedFiles : public EngineTest, public testing::WithParamInterface<SavedForm> {
protected:
    SavedFiles() {
        for (const auto& [name, clean] : typed_files) {
            save(name, clean);
        }
        save("copy é.PTX", recorded_ptx());
    }

    void save(const std::string& name, const std::string& clean) const { write(name, GetParam().save(clean)); }

    test::ProcessResult replay_raise(const std::string& engine) const {
        return replay({"--kernel", "raise", "--require-native"}, engine);
    }
};

TEST_P(SavedFiles, ManifestsPtxStagesRecipesAndModelsAreRead) {
    EXPECT_THAT(replay_raise("ptx.json"), ExitsWith(0));
    const test::ProcessResult probed = replay({"--backend", "CPU", "--stages", path("stages.json")}, "ptx.json");
    EXPECT_THAT(probed, ExitsWith(0));
    EXPECT_THAT(probed.output, HasSubstr("sum"));
    const test::ProcessResult spliced =
        run("d4r-ptx", {"splice", path("copy é.PTX"), "--kernel", "raise", "--recipe", path("recipe.json")});
    EXPECT_THAT(spliced, ExitsWith(0));
    EXPECT_THAT(spliced.output, AllOf(HasSubstr("call"), Not(HasSubstr(".extern"))));
    EXPECT_THAT(message_of([&] { substitute(*load("model"), 2, "vulkan"); }), HasSubstr("none.spv is missing"));
}

TEST_P(SavedFiles, ShadersCompileAndTheirErrorsNameTheUsersFile) {
    EXPECT_THAT(replay_raise("glsl.json"), ExitsWith(0));
    save("common/one.h", "#define ONE 2\n");
    EXPECT_THAT(replay_raise("glsl.json"), ExitsWith(1));
    save("common/one.h", "\n#error stop\n");
    EXPECT_THAT(replay_raise("glsl.json").output, HasSubstr(" " + path("common/one.h") + ":2"));
}

TEST_P(SavedFiles, CudaSourceCompiles) {
    if (const std::string problem = message_of(cuda_compiler_identity); problem != "no error") {
        GTEST_SKIP() << problem;
    }
    EXPECT_THAT(replay_raise("cuda.json"), ExitsWith(0));
}

TEST_P(SavedFiles, DumpsAreImported) {
    ASSERT_THAT(run("d4r-archive", {"export", path("run.d4r"), "-o", path("dumps")}), ExitsWith(0));
    std::filesystem::remove(path("dumps/supplement.d4r"));
    for (const auto& entry : std::filesystem::recursive_directory_iterator(path("dumps"))) {
        if (const auto extension = entry.path().extension();
            extension == ".txt" || extension == ".log" || extension == ".ptx") {
            save(entry.path(), read_text_file(entry.path()));
        }
    }
    ASSERT_THAT(run("d4r-archive", {"import", path("dumps"), "-o", path("saved.d4r")}), ExitsWith(0));
    EXPECT_THAT(run("d4r-replay", {path("saved.d4r"), "--backend", "cpu", "--kernel", "weigh|raise"}), ExitsWith(0));
}

INSTANTIATE_TEST_SUITE_P(, SavedFiles, testing::ValuesIn(saved_forms),
                         [](const auto& tested) { return tested.param.name; });

TEST_F(EngineTest, TextThatCannotBeToldIsRefusedByItsCause) {
    write_entries(R"({"match": "raise", "file": "raise.comp"})");
    write("raise.comp", in_utf16("#version 460\n", false));
    EXPECT_THAT(replay({}).output, HasSubstr("raise.comp is binary, UTF-32, or UTF-16 without a byte-order mark"));
    write("engine.json", in_utf16("{}", true));
    EXPECT_THAT(replay({}).output, HasSubstr("save it as UTF-8"));
}

}  // namespace
}  // namespace d4r::replay::engine
