// Reading manifests: the forms that people save them in, the mistakes that they make, and the schema.
#include "replay/engine/manifest.h"

#include <set>

#include "replay/engine/manifest_keys.h"
#include "tests/replay/engine/fixture.h"

namespace d4r::replay::engine {
namespace {

Manifest manifest_of(const std::string& source) {
    return manifest_from(parse_document(source), "port/engine.json");
}

TEST(EngineSchema, HasTheKeysThatTheReaderHas) {
    const Node schema = parse_document(read_text_file(test::source_path("docs/engine.schema.json")));
    const std::string manual = read_text_file(test::source_path("docs/engine.md"));
    std::map<std::string_view, std::set<std::string_view>> in_schema;
    for (const Node& key : schema.at("properties").members()) {
        in_schema["manifest"].insert(key.key);
    }
    for (const Node& object : schema.at("$defs").members()) {
        if (const Node* properties = object.find("properties")) {
            EXPECT_FALSE(object.at("additionalProperties").boolean()) << object.key;
            for (const Node& key : properties->members()) {
                in_schema[object.key].insert(key.key);
            }
        }
    }
    std::map<std::string_view, std::set<std::string_view>> in_reader;
    for (const auto& [object, keys] : manifest_keys()) {
        in_reader[object] = {keys.begin(), keys.end()};
    }
    EXPECT_EQ(in_schema, in_reader);
    for (const char* object : {"manifest", "entry", "gate", "buffer"}) {
        for (const std::string_view key : in_reader[object]) {
            EXPECT_THAT(manual, HasSubstr(text("`{}`", key)));
        }
    }
    std::vector<std::string_view> types;
    for (const Node& type : schema.at("$defs").at("type").at("properties").at("type").at("enum").items()) {
        types.emplace_back(type.spelling);
    }
    EXPECT_EQ(types, compare::element_type_names());
}

TEST(EngineSchema, TheManualsExamplesLoad) {
    const std::string manual = read_text_file(test::source_path("docs/engine.md"));
    int examples = 0;
    for (std::size_t start = manual.find("```json"); start != std::string::npos;
         start = manual.find("```json", start)) {
        start = manual.find('\n', start) + 1;
        const std::string example = manual.substr(start, manual.find("```", start) - start);
        if (example.starts_with('{')) {
            const bool is_whole = example.find("\"kernels\"") != std::string::npos;
            EXPECT_EQ(message_of([&] { manifest_of(is_whole ? example : "{\"kernels\": [" + example + "]}"); }),
                      "no error");
            ++examples;
        }
    }
    EXPECT_GE(examples, 4);
}

TEST_F(EngineTest, ReadsAManifestHoweverItWasSaved) {
    const std::string clean = R"({"kernels": [{"match": "a,]", "file": "http://é.COMP", "grid": [2]}]})";
    const std::string loose =
        "// a \"comment\",\r\n{\"kernels\": [\r\n\t{\"match\": \"a,]\", /* , */ \"file\": \"http://é.COMP\", \"grid\": "
        "[2,], // last\r\n},\r\n],}\r\n";
    std::string utf16 = "\xFF\xFE";
    for (const char16_t unit :
         std::u16string_view(uR"({"kernels": [{"match": "a,]", "file": "http://é.COMP", "grid": [2]}]})")) {
        utf16 += {static_cast<char>(unit), static_cast<char>(unit >> 8)};
    }
    for (const std::string& form : {"\xEF\xBB\xBF" + clean, loose, utf16}) {
        write("engine.json", form);
        const Entry entry = read_manifest(path("engine.json")).entries.at(0);
        EXPECT_EQ(document_text(entry.source), document_text(manifest_of(clean).entries.at(0).source));
        EXPECT_THAT(entry.backends, ElementsAre("vulkan"));
    }
}

TEST(EngineManifest, NamesTheKeyThatIsWrong) {
    const std::vector<std::pair<std::string, std::string>> cases = {
        {R"("file": "a.comp", "subgroup": 32)", R"(kernels[0].subgroup: unknown key; did you mean "subgroup_size"?)"},
        {R"("file": "a.comp", "gate": {"min_pnsr": 3})",
         R"(kernels[0].gate.min_pnsr: unknown key; did you mean "min_psnr"?)"},
        {R"("file": "a.comp", "file": "b.comp")", "kernels[0].file: this key is given twice"},
        {R"("entry": "main")", R"(kernels[0]: the key "file" is missing)"},
        {R"("file": "a.glsl")", R"(kernels[0].file: the type of "a.glsl" is unknown)"},
        {R"("file": "a.ptx", "subgroup_size": 32)", "kernels[0].subgroup_size: this key is for Vulkan"},
        {R"("file": "a.spv", "defines": {"A": 1})", "kernels[0].defines: a.spv is not compiled from source"},
        {R"("file": "a.spv", "subgroup_size": 48)", "kernels[0].subgroup_size: expected a power of two"},
        {R"("file": "a.spv", "grid": "4")", R"(kernels[0].grid: expected a list in [ ], not the string "4")"},
        {R"("file": "a.spv", "grid": [1, "gird.y"])",
         R"(kernels[0].grid[1]: "gird.y": gird.y is unknown; did you mean "grid.y"?)"},
        {R"("file": "a.spv", "grid": [])", "kernels[0].grid: expected one to three sizes"},
        {R"("file": "a.spv", "after": [{"file": "b.ptx"}])", "kernels[0].after[0].file: an entry runs on one back end"},
        {R"("file": "a.spv", "backend": "cpu")", "kernels[0].backend: an entry runs on one back end"},
        {R"("file": "a.spv", "launch": 2)", "kernels[0].launch: the entry covers 1 launch"},
        {R"("file": "a.spv", "weights": "w.bin")", "kernels[0].weights: say which pointer it replaces"},
        {R"("file": "a.spv", "use": "swin")", R"(kernels[0].use: "swin" is unknown)"},
        {R"("file": "a.spv", "constants": {"WIDTH": 3})",
         "kernels[0].constants.WIDTH: a specialisation constant is named by"},
        {R"("file": "a.spv", "arguments": [{"u32": 1, "f32": 1}])", "kernels[0].arguments[0]: expected one of"},
        {R"("file": "a.spv", "buffers": {"b": {}})", R"(kernels[0].buffers.b: a buffer needs a "size" or a "file")"},
        {R"x("file": "a.spv", "buffers": {"b": {"size": "buffer(b) != 0"}})x",
         "a buffer's size cannot depend on a buffer"},
        {R"x("file": "a.spv", "types": [{"at": "pointer(0)", "type": "fp16"}])x",
         R"(types[0].type: "fp16" is unknown; did you mean "f16"?)"},
        {R"("file": "a.spv", "gate": {"max_differing_share": 5})",
         "max_differing_share: expected a number from 0 to 1"},
        {R"("file": "a.spv", "run": ["b"])", R"(kernels[0].match: an entry has either "match" or "run")"},
        {"\n\"file\" \"a.spv\"", "line 2, column"},
    };
    for (const auto& [keys, message] : cases) {
        const std::string source = R"({"kernels": [{"match": "a", )" + keys + "}]}";
        EXPECT_THAT(message_of([&] { manifest_of(source); }), HasSubstr(message));
    }
    for (const auto& [source, message] : std::vector<std::pair<std::string, std::string>>{
             {R"({"kernels": [{"match": "a(", "file": "a.ptx"}]})", "kernels[0].match: 'a(' is not"},
             {R"({"presets": {"p": {"gird": [1]}}, "kernels": []})", "presets.p.gird: unknown key"},
             {R"({"presets": {"p": {"use": "p"}}, "kernels": []})", "in a circle"},
             {R"({"version": 2, "other": 1})", "version: this release reads version 1"},
             {R"({"kernels": []})", "kernels: the list is empty"},
             {R"({"kernels": [,]})", "line 1"},
             {std::string(100, '['), "nested"},
             {"[]", "expected an object"},
             {"", "line 1"}}) {
        const std::string& document = source;
        EXPECT_THAT(message_of([&] { manifest_of(document); }), HasSubstr(message));
    }
}

TEST(EngineManifest, AnEntryWinsOverItsPresetAndThatOverTheDefaults) {
    const Manifest manifest = manifest_of(R"({
        "defaults": {"defines": {"A": 1, "B": 1, "C": 1}, "subgroup_size": 64, "gate": {"max_registers": 96}},
        "presets": {"swin": {"file": "sub\\swin.comp", "defines": {"B": 2.5, "C": null}, "entry": "start"}},
        "kernels": [
            {"match": "a", "use": "swin", "defines": {"D": true}, "subgroup_size": null, "gate": {"min_psnr": 50},
             "before": [{"grid": [1]}, {"file": "other.comp"}]},
            {"match": "b", "file": "b.PTX"}]})");
    const Entry& first = manifest.entries.at(0);
    ASSERT_EQ(first.dispatches.size(), 3);
    EXPECT_THAT(first.dispatches[2].defines, ElementsAre(Define{"A", "1"}, Define{"B", "2.5"}, Define{"D", "1"}));
    EXPECT_EQ(first.dispatches[2].subgroup_size, 0);
    EXPECT_EQ(first.dispatches[0].entry, "start");
    EXPECT_EQ(first.dispatches[1].entry, "");
    EXPECT_EQ(first.locate(first.dispatches[0].file), "port/sub/swin.comp");
    EXPECT_EQ(first.locate("{kernel}.comp", "../../x"), "port/.._.._x.comp");
    EXPECT_EQ(first.tolerance, compare::Tolerance{50});
    EXPECT_EQ(first.caps.registers, 96);
    EXPECT_THAT(manifest.entries.at(1).backends, ElementsAre("cuda", "cpu"));
    EXPECT_EQ(manifest.entries.at(1).tolerance, std::nullopt);
}

class SevenScope : public Scope {
    Value answer(const Query& query) override { return Value::of(7 + query.operand + 100 * query.launch); }
};

TEST(EngineExpression, FollowsCAndChecksItsArithmetic) {
    SevenScope scope;
    for (const auto& [source, value] :
         std::vector<std::pair<std::string, double>>{{"1 + 2 * 3 - 4 - 1", 2},
                                                     {"grid.x / 2 + grid.x % 2", 4},
                                                     {"1 << 2 + 1 | 0x10 & ~0", 24},
                                                     {"ceil_div(grid.x, 2) + round_up(9, 8)", 20},
                                                     {"ceil_div(-7, 2)", -3},
                                                     {"-7 / 2", -3},
                                                     {"1.0 / 4 + 1e1", 10.25},
                                                     {"int(2.9) * float(1) / 4", 0.5},
                                                     {"3 < 4 == 1 && !0 ? 5 : 6", 5},
                                                     {"0 && 1 / 0 || 2 >= 2", 1},
                                                     {"$2.u32(4 * 2)", 215},
                                                     {"min(3, max(1, 2.5))", 2.5}}) {
        EXPECT_EQ(Expression(Node::of(source)).number(scope), value) << source;
    }
    for (const auto& [source, message] :
         std::vector<std::pair<std::string, std::string>>{{"1 / (grid.x - 7)", "divides by zero"},
                                                          {"1 << 63", "overflows"},
                                                          {"1 << 64", "shifts by 64"},
                                                          {"0x8000000000000000 / -1", "overflows"},
                                                          {"2.5", "not a whole number"},
                                                          {"3 - 4", "it gives -1, and must be from 0 to 9"},
                                                          {"(1", "expected \")\" at the end"},
                                                          {"1 2", "expected an operator at \"2\""},
                                                          {"min(1)", "expected \",\""},
                                                          {"$0.grid.x", "counts from 1"},
                                                          {std::string(9999, '('), "more than 200 terms"},
                                                          {"", "expected a value"}}) {
        const Node node = Node::of(source);
        EXPECT_THAT(message_of([&] { Expression(node).count(scope, 0, 9); }), HasSubstr(message));
    }
}

}  // namespace
}  // namespace d4r::replay::engine
