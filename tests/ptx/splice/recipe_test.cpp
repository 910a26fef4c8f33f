// What a cut passes and keeps, and the recipes and callees that are refused.
#include <set>

#include "formats/text_files.h"
#include "formats/words.h"
#include "replay/engine/recipe_file.h"
#include "tests/ptx/splice/fixture.h"

namespace d4r::test {
namespace {

// The statements start on line 6.
constexpr std::string_view small_kernel = R"(.version 7.0
.target sm_80
.address_size 64
.visible .entry small(.param .u64 data, .param .u32 count) {
    .reg .b64 %rd<9>; .reg .b32 %r<9>; .reg .f32 %f<9>; .reg .pred %p<3>;
    ld.param.u64 %rd1, [data];
    mov.u32 %r1, %tid.x;
    ld.global.f32 %f1, [%rd1];
    mul.wide.u32 %rd2, %r1, 4;
    add.u64 %rd3, %rd1, %rd2;
    sqrt.rn.f32 %f2, %f1;
    shfl.sync.bfly.b32 %f3, %f2, 1, 31, -1;
    ld.param.u32 %r2, [count];
again:
    add.rn.f32 %f3, %f3, %f1;
    sub.u32 %r2, %r2, 1;
    setp.ne.u32 %p1, %r2, 0;
    @%p1 bra again;
    st.global.f32 [%rd3], %f3;
    ret;
}
)";

class SmallSplice : public PtxCommand {
protected:
    SmallSplice() { write("small.ptx", small_kernel); }

    ProcessResult with_steps(std::string_view steps, const std::vector<std::string>& options = {}) const {
        return splice(path("small.ptx"), text(R"({{"steps": [{}]}})", steps), options);
    }

    void expect_refused(const ProcessResult& result, std::string_view cause) const {
        EXPECT_THAT(result, EndsWithStatus(2));
        EXPECT_THAT(result.output, HasSubstr(std::string(cause)));
        EXPECT_FALSE(std::filesystem::exists(path("spliced.ptx")));
    }
};

TEST_F(SmallSplice, ACallGoesWithItsArgumentsAndResults) {
    std::string source = words::replaced(std::string(small_kernel), "sqrt.rn.f32 %f2, %f1;",
                                         "{ .param .b32 in; .param .b32 out; st.param.f32 [in], %f1;\n"
                                         "call (out), root, (in);\nld.param.f32 %f2, [out]; }");
    write("small.ptx",
          words::replaced(source, ".visible", ".extern .func (.param .b32 out) root(.param .b32 in); .visible"));
    EXPECT_THAT(with_steps(R"({"replace": "call 1", "call": "work"})").output,
                HasSubstr("lines 11 to 13 of small became a call to work with 1 input and 1 result"));
    EXPECT_THAT(with_steps(R"({"tail": "before call 1", "call": "work"})").output, HasSubstr("lines 11 to 22"));
    EXPECT_THAT(with_steps(R"({"tail": "after call 1", "call": "work"})").output, HasSubstr("lines 14 to 22"));
    EXPECT_THAT(with_steps(R"({"replace": "st.param 1", "call": "work"})").output, HasSubstr("take in the call"));
}

TEST_F(SmallSplice, PassesWhatIsLiveAndKeepsWhatLaterCodeDependsOn) {
    const ProcessResult result =
        with_steps(R"({"replace": "ld.global 1 to shfl 1", "call": "work"})", {"--header", path("work.h")});
    ASSERT_THAT(result, EndsWithStatus(0));
    EXPECT_THAT(
        result.output,
        AllOf(HasSubstr("lines 8 to 12 of small became a call to work with 1 input and 2 results; kept 2 statements"),
              HasSubstr("work is left .extern")));
    EXPECT_THAT(contents("spliced.ptx"),
                AllOf(HasSubstr(".extern .func"), HasSubstr("add.u64 %rd3, %rd1, %rd2;"), Not(HasSubstr("sqrt"))));
    EXPECT_THAT(contents("work.h"),
                AllOf(HasSubstr("extern \"C\" __device__ work_results work("), HasSubstr("float out0;"),
                      HasSubstr("%rd1 (.u64), first read by ld on line 8")));
}

TEST_F(SmallSplice, AVariantWithOtherRegisterNumbersGetsTheSameSignature) {
    const std::string step = R"({"tail": "after shfl 1", "call": "rest", "expect": {"inputs": 3, "bra": 1}})";
    const auto signature = [&] {
        EXPECT_THAT(with_steps(step), EndsWithStatus(0));
        const std::string spliced = contents("spliced.ptx");
        return spliced.substr(0, spliced.find(".entry"));
    };
    const std::string first = signature();
    write("small.ptx", words::replaced(words::replaced(std::string(small_kernel), "%f1", "%f8"), "%rd3", "%rd0"));
    EXPECT_EQ(signature(), first);
    EXPECT_THAT(contents("spliced.ptx"), testing::ContainsRegex("%f3;\n[^\n]*%f8;\n[^\n]*%rd0;\n\tcall rest"));
}

TEST_F(SmallSplice, RefusesAKernelThatItWasNotWrittenFor) {
    expect_refused(splice(path("small.ptx"), R"({"expect": {"mma": 536}, "steps": [{"body": true, "call": "f"}]})"),
                   "small: \"mma\" is expected to be 536, and the kernel has 0");
    expect_refused(splice(path("small.ptx"),
                          R"({"expect": {"argument_bytes": [16, null]}, "steps": [{"body": true, "call": "f"}]})"),
                   "16 or more, and the kernel has 12");
    expect_refused(splice(path("small.ptx"), R"({"match": "large", "steps": [{"body": true, "call": "f"}]})"),
                   "fits no chosen kernel");
    expect_refused(with_steps(R"({"replace": "shfl 1", "call": "f", "expect": {"results": 2}})"),
                   "steps[0]: \"results\" is expected to be 2");
    expect_refused(with_steps(R"({"tail": "after the third shfl", "call": "f"})"), "there is no number 3");
    expect_refused(with_steps(R"({"rewrite": "surface_stores", "call": "f"})"), "finds nothing to rewrite");
}

TEST_F(SmallSplice, RefusesCutsThatBreakTheKernel) {
    expect_refused(with_steps(R"({"replace": "sqrt 1 to shfl 1", "call": "f", "results": "none"})"),
                   "%f3 would be undefined after the splice");
    expect_refused(with_steps(R"({"dump": "start", "registers": "%f2", "slots": {"argument": 0}})"),
                   "%f2 may be read before it is written");
    expect_refused(with_steps(R"({"replace": "shfl 1 to sub 1", "call": "f"})"), "line 18 branches into the range");
    expect_refused(with_steps(R"({"replace": "sub 1 to bra 1", "call": "f"})"), "line 18 branches out of the range");
    expect_refused(with_steps(R"({"replace": "st 1 to ret 1", "call": "f"})"), "replace a tail instead");
    expect_refused(with_steps(R"({"replace": "8 to 11", "call": "f"}, {"replace": "11 to 12", "call": "g"})"),
                   "line 11 is replaced by steps[0] too");
    expect_refused(with_steps(R"({"replace": "8 to 12", "call": "f"}, {"dump": 9, "slots": {"argument": 0}})"),
                   "within the code that steps[0] replaces");
    expect_refused(
        with_steps(
            R"({"replace": "11", "call": "f"}, {"replace": "8 to 10", "call": "f", "results": "shared", "threads": 32})"),
        "two different things");
    expect_refused(with_steps(R"({"replace": "sqrt 1", "call": "f", "results": "shared"})"), "need \"threads\"");
    expect_refused(with_steps(R"({"replace": "sqrt 1", "call": "small"})"), "is a kernel");
    expect_refused(with_steps(R"({"dump": "end"})"), "no pointer at byte 48");
}

TEST_F(SmallSplice, ACarryCrossesNoCut) {
    write("small.ptx", words::replaced(std::string(small_kernel), "sub.u32 %r2, %r2, 1;",
                                       "sub.cc.u32 %r2, %r2, 1; neg.f32 %f3, %f3; subc.u32 %r1, %r1, 0;"));
    for (const char* cut :
         {R"("tail": "before subc 1")", R"("replace": "sub 1")", R"("replace": "neg 1")", R"("replace": "subc 1")"}) {
        expect_refused(with_steps(text(R"({{{}, "call": "f"}})", cut)), "the carry that subc reads on line 16");
    }
    EXPECT_THAT(with_steps(R"({"replace": "sub 1 to subc 1", "call": "f"})"), EndsWithStatus(0));
}

TEST_F(SmallSplice, NamesWhatIsWrongInARecipe) {
    expect_refused(with_steps(R"({"tail": "end", "replace": "1 to 2"})"), "steps[0]: a step has one of");
    expect_refused(with_steps(R"({"tail": "end", "cal": "f"})"), "did you mean \"call\"");
    expect_refused(with_steps(R"({"tail": "end", "call": "f-x"})"), "steps[0].call");
    expect_refused(with_steps(R"({"body": true, "call": "f", "expect": {"mmma": 0}})"),
                   "steps[0].expect.mmma: that is no instruction");
    expect_refused(with_steps(""), "the list is empty");
    expect_refused(splice(path("small.ptx"), R"({"version": 2, "steps": []})"), "reads version 1");
}

TEST_F(SmallSplice, ReadsARecipeAsPeopleSaveIt) {
    ASSERT_THAT(with_steps(R"({"replace": "sqrt 1", "call": "f", "results": "value"})"), EndsWithStatus(0));
    const std::string clean = contents("spliced.ptx");
    ASSERT_THAT(splice(path("small.ptx"),
                       "\xEF\xBB\xBF{ // why\r\n\"steps\": [{\"replace\": \"The First SQRT\", \"call\": \"f\", "
                       "\"results\": \"Value\",},],}\r\n"),
                EndsWithStatus(0));
    EXPECT_EQ(contents("spliced.ptx"), clean);
}

TEST_F(SmallSplice, LinksPtxAndChecksItsSignature) {
    const std::string callee = R"(.version 8.0
.target sm_80
.address_size 64
.file 1 "root.cu"
.global .f32 small = 2.0;
.visible .func (.param .b32 result) root(.param .b64 arguments, .param .b32 x) {
    .reg .f32 %f<2>;
    .loc 1 3 0
    ld.param.f32 %f0, [x]; ld.global.f32 %f1, [small]; mul.f32 %f0, %f0, %f1; st.param.f32 [result], %f0; ret;
})";
    write("wrong.ptx", words::replaced(callee, ".param .b64 arguments, ", ""));
    const std::string step = R"({"replace": "sqrt 1", "call": "root"})";
    expect_refused(with_steps(step, {"--link", path("wrong.ptx")}), "root takes 1 parameter, and the kernel passes 2");
    write("root.PTX", callee);
    const ProcessResult result = with_steps(step, {"--link", path("root.PTX")});
    ASSERT_THAT(result, EndsWithStatus(0));
    EXPECT_THAT(contents("spliced.ptx"),
                AllOf(HasSubstr(".version 8.0"), HasSubstr("[small_linked]"), Not(HasSubstr(".extern"))));
    if (!has_ptxas()) {
        GTEST_SKIP() << "ptxas is not installed";
    }
    EXPECT_THAT(assemble("spliced.ptx", "small"), EndsWithStatus(0));
}

TEST_F(SmallSplice, NeverOverwritesAnInput) {
    write("recipe.json", R"({"steps": [{"body": true, "call": "f"}]})");
    for (const char* option : {"-o", "--header"}) {
        EXPECT_THAT(
            run("d4r-ptx", {"splice", path("small.ptx"), "--recipe", path("recipe.json"), option, path("small.ptx")}),
            EndsWithStatus(2));
    }
    EXPECT_EQ(contents("small.ptx"), small_kernel);
}

TEST(RecipeSchema, HasTheKeysThatTheReaderHas) {
    using replay::engine::Node;
    const Node schema = replay::engine::parse_document(read_text_file(source_path("docs/recipe.schema.json")));
    const std::string manual = read_text_file(source_path("docs/splice.md"));
    for (const auto& [object, keys] : replay::engine::recipe_keys()) {
        std::set<std::string_view> in_schema;
        for (const Node& key :
             (object == "recipe" ? schema : schema.at("$defs").at(object)).at("properties").members()) {
            in_schema.insert(key.key);
            EXPECT_THAT(manual, HasSubstr(text("`{}`", key.key)));
        }
        EXPECT_EQ(in_schema, std::set<std::string_view>(keys.begin(), keys.end())) << object;
    }
}

}  // namespace
}  // namespace d4r::test
