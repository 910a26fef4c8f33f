// Places, registers, blocks and stage files, as people write them.
#include <set>

#include "ptx/parser.h"
#include "ptx/register_list.h"
#include "replay/engine/document.h"
#include "replay/probe/auto_stages.h"
#include "replay/probe/stage_file.h"
#include "tests/replay/probe/rig.h"

namespace d4r::test {
namespace {

using namespace replay::probe;

std::string refusal_of(const std::function<void()>& step) {
    try {
        step();
    } catch (const Error& error) {
        return error.what();
    }
    return "no error";
}

class ProbePlaces : public testing::Test {
protected:
    // "after add.f32 %f4"
    std::string found(const std::string& description) const {
        const ptx::Place place = ptx::find_place(module, walk, description);
        const std::string written(module.text_of(walk.instructions.at(place.instruction).text));
        return (place.after ? "after " : "before ") + written.substr(0, written.find_first_of(",;"));
    }

    const ptx::Module module = ptx::parse_module(probe_kernels());
    const ptx::Function& walk = *module.find_kernel("walk");
};

TEST_F(ProbePlaces, AreNamedByLineLabelOrCount) {
    const std::uint32_t line = line_with(probe_kernels(), "add.f32 %f4");
    EXPECT_EQ(found(std::to_string(line)), "after add.f32 %f4");
    EXPECT_EQ(found(text("Before LINE {}", line)), "before add.f32 %f4");
    EXPECT_EQ(found(std::to_string(line_with(probe_kernels(), "$again:"))), "before add.u32 %r6");
    EXPECT_EQ(found("$again"), "before add.u32 %r6");
    EXPECT_EQ(found("after the third add"), "after add.u32 %r7");
    EXPECT_EQ(found("the 2nd ADD.u32"), "after add.u32 %r7");
    EXPECT_EQ(found("before the last st.global"), "before st.global.u32 [%rd2+4]");
    EXPECT_EQ(found("end"), "before ret");
    EXPECT_THAT(refusal_of([&] { found("after add 4"); }), HasSubstr("has 3 add instructions"));
    EXPECT_THAT(refusal_of([&] { found("add 0"); }), HasSubstr("counted from 1"));
    EXPECT_THAT(refusal_of([&] { found("after mma 1"); }), HasSubstr("has no mma"));
    EXPECT_THAT(refusal_of([&] { found("9999"); }), HasSubstr("outside walk"));
    EXPECT_THAT(refusal_of([&] { found("$nowhere"); }), HasSubstr("no label"));
}

TEST_F(ProbePlaces, EveryDescriptionFindsItsPlaceAgain) {
    for (std::uint32_t index = 0; index < walk.instructions.size(); ++index) {
        const ptx::Place place{index, index % 2 == 0};
        EXPECT_EQ(ptx::find_place(module, walk, ptx::describe_place(walk, place)), place) << index;
    }
}

TEST_F(ProbePlaces, RangesIncludeTheirEndsUnlessTold) {
    const auto ends = [&](const char* description) {
        const ptx::InstructionRange range = ptx::find_range(module, walk, description);
        return std::pair(range.begin, range.end);
    };
    EXPECT_EQ(ends("mov 1 to 3"), std::pair(1U, 4U));
    EXPECT_EQ(ends("after mov 1 to before mov 3"), std::pair(2U, 3U));
    EXPECT_THAT(refusal_of([&] { ends("mov 3 to 1"); }), HasSubstr("holds no instruction"));
}

TEST_F(ProbePlaces, RegistersAreNamedByListRangeOrLiveness) {
    ptx::RegisterFinder finder(walk);
    const auto names = [&](const char* word, const char* place) {
        std::vector<std::string_view> list;
        for (const ptx::RegisterIndex index : finder.find(word, ptx::find_place(module, walk, place))) {
            list.push_back(walk.registers[index].name);
        }
        return list;
    };
    for (const char* word : {"%f2-%f4", "f2-4", "%f2..%f4"}) {
        EXPECT_THAT(names(word, "end"), ElementsAre("%f2", "%f3", "%f4"));
    }
    EXPECT_THAT(names("LIVE", "before the last st"), testing::UnorderedElementsAre("%rd2", "%r7"));
    EXPECT_THAT(refusal_of([&] { names("%f3-%f9", "end"); }), HasSubstr("no register named %f5"));
}

TEST_F(ProbePlaces, StagesAreProposedAtPhasesAndStores) {
    const std::vector<StageSpec> phases = propose_stages(*module.find_kernel("tiles"));
    ASSERT_EQ(phases.size(), 1U);
    EXPECT_EQ(phases[0].place, "after mma 2");
    EXPECT_THAT(phases[0].registers, ElementsAre("%f1-%f8"));
    EXPECT_THAT(propose_stages(walk).back().registers, ElementsAre("%r7"));
}

TEST(ProbeNotation, BlocksAreRangesCutToTheGrid) {
    EXPECT_THAT(blocks_in(parse_blocks("(2, 1); 1-9"), {3, 2}),
                ElementsAre(Dimensions{1, 0, 0}, Dimensions{2, 0, 0}, Dimensions{2, 1, 0}));
    EXPECT_EQ(blocks_in(parse_blocks("ALL"), {3, 2, 2}).size(), 12U);
    EXPECT_THAT(refusal_of([] { blocks_in(parse_blocks("3"), {3, 2}); }), HasSubstr("within its grid"));
    for (const char* bad : {"", "3-1", "1,2,3,4", "x", "-1", "99999999999"}) {
        EXPECT_NE(refusal_of([&] { parse_blocks(bad); }), "no error") << bad;
    }
}

TEST(StageFile, IsReadHoweverItWasSavedAndWrittenBack) {
    const ScratchFolder folder;
    write_file(
        folder / "a b.JSON",
        bytes_of(
            "\xEF\xBB\xBF// stages\r\n{\"blocks\": [0, \"1,1\"], \"slots\": {\"base\": \"0x100\"}, \"stages\": [\r\n"
            R"({"name": "a", "at": 12, "registers": ["%r1, %r2",], "type": "F16x2", "executions": "Last",)"
            R"("matrix": {"fragment": "b", "shape": "m16n8k32", "columns": 16}},]})"));
    const StageSet set = read_stage_file(folder / "a b.JSON");
    EXPECT_EQ(set.blocks.size(), 2U);
    EXPECT_EQ(set.slots.value().base, 256U);
    write_file(folder / "again.json", bytes_of(stage_file_text(set.stages)));
    const StageSpec stage = read_stage_file(folder / "again.json").stages.at(0);
    EXPECT_EQ(stage.place, "12");
    EXPECT_THAT(stage.registers, ElementsAre("%r1", "%r2"));
    EXPECT_EQ(stage.type, ValueType::f16x2);
    EXPECT_TRUE(stage.executions.only_final);
    EXPECT_EQ(stage.matrix.value().tile, (MatrixForm{Fragment::mma_b, 32, 8, 8}));

    write_file(folder / "bad.json", bytes_of(R"({"stages": [{"name": "a", "at": 1, "executions": 0}]})"));
    EXPECT_THAT(refusal_of([&] { read_stage_file(folder / "bad.json"); }), HasSubstr("stages[0].executions"));
}

TEST(StageFile, TheSchemaHasTheKeysAndTypesThatTheReaderHas) {
    const auto schema = nlohmann::json::parse(characters_of(read_file(source_path("docs/stages.schema.json"))));
    for (const auto& [object, keys] : stage_file_keys()) {
        std::vector<std::string> in_schema;
        for (const auto& item : (object == "file" ? schema : schema["$defs"][object])["properties"].items()) {
            in_schema.push_back(item.key());
        }
        EXPECT_THAT(in_schema, testing::UnorderedElementsAreArray(keys)) << object;
    }
    std::vector<std::string> types;
    for (const ValueLayout& layout : value_layouts()) {
        types.emplace_back(layout.name);
    }
    EXPECT_EQ(schema["$defs"]["stage"]["properties"]["type"]["enum"], types);
}

}  // namespace
}  // namespace d4r::test
