// What an engine hands to the replay: coverage, argument blocks, sites, bindings and rules.
#include "replay/engine/cache.h"
#include "replay/hip/kernel_folder.h"
#include "tests/replay/engine/fixture.h"

namespace d4r::replay::engine {
namespace {

const NativeSettings& native_of(const Substitution& substitution) {
    static const NativeSettings none;
    const std::optional<NativeSettings>& native = substitution.plan.dispatches.at(0).native;
    return native ? *native : none;
}

TEST_F(EngineTest, BindsLikePtx2glslByDefault) {
    const Substitution paint =
        plan(R"x({"match": "paint", "file": "any.spv", "extra_bindings": ["pointer(8) + 4"]})x", 4);
    EXPECT_EQ(paint.plan.dispatches.at(0).kernel, "main");
    EXPECT_THAT(native_of(paint).sites, ElementsAre(Site{8, SiteKind::address, arena_id}, Site{0, SiteKind::surface}));
    EXPECT_THAT(native_of(paint).bindings,
                ElementsAre(Binding{0}, Binding{1, BindingKind::surface, {}, 0, 0, ObjectHandle{1}},
                            Binding{2, BindingKind::unbound_surface}, Binding{3, BindingKind::buffer, arena_id, 516}));
}

TEST_F(EngineTest, TheRrConventionTurnsPointersIntoOffsets) {
    const std::string entry = R"({"match": ".*", "file": "any.spv", "convention": "rr", "weights_argument": 0})";
    const Substitution weigh = plan(entry, 1);
    EXPECT_EQ(weigh.plan.dispatches.at(0).arguments, test::bytes_from(Words32{0, 0, 256, 0, 2}));
    EXPECT_TRUE(native_of(weigh).sites.empty());
    EXPECT_THAT(native_of(weigh).bindings, ElementsAre(Binding{0}, Binding{1, BindingKind::buffer, weights_id, 256},
                                                       Binding{2, BindingKind::buffer, arena_id}));
    const Substitution paint = plan(entry, 4);
    EXPECT_EQ(paint.plan.dispatches.at(0).arguments, test::bytes_from(Words32{1, 0, 512, 0, 0, 0}));
    EXPECT_EQ(native_of(paint).bindings.at(3).kind, BindingKind::surface);
}

TEST_F(EngineTest, RepacksArgumentsAndMovesTheirSites) {
    const Substitution weigh = plan(R"x({"match": "weigh", "file": "any.spv", "grid": ["block.x / 2", "u32(16) + 1"],
        "arguments": [{"u16": "u32(16)"}, {"i8": -1}, {"f32": "1.0 / block.x"}, {"recorded": 8, "size": 12}, "allocation(0)"],
        "push_constants": ["recorded", {"u32": 9, "offset": 4}], "constants": {"3": "frame + 0.5"}, "optimize": false,
        "bindings": [{"at": "pointer(0)", "size": 16, "binding": 5}, "arguments"]})x",
                                    1);
    const Dispatch& dispatch = weigh.plan.dispatches.at(0);
    EXPECT_EQ(dispatch.shape.grid, (Dimensions{2, 3, 1}));
    EXPECT_EQ(dispatch.arguments, test::bytes_from(Words32{0xff0002, 0x3e800000, 0x400100, 0x5000, 2, 0, 0, 0x5000}));
    EXPECT_THAT(native_of(weigh).sites,
                ElementsAre(Site{8, SiteKind::address, arena_id}, Site{24, SiteKind::address, weights_id}));
    EXPECT_THAT(native_of(weigh).push_sites, ElementsAre(Site{8, SiteKind::address, arena_id}));
    EXPECT_THAT(native_of(weigh).bindings,
                ElementsAre(Binding{5, BindingKind::buffer, weights_id, 256, 16}, Binding{6}));
    EXPECT_THAT(native_of(weigh).specializations, ElementsAre(Specialization{3, 1.5}));
    EXPECT_FALSE(native_of(weigh).optimize);
}

TEST_F(EngineTest, RefusesWhatDoesNotFitTheLaunch) {
    for (const auto& [keys, message] : std::vector<std::pair<std::string, std::string>>{
             {R"x("grid": ["u32(20)"])x", R"x(kernels[0].grid[0]: "u32(20)": weigh has 20 bytes of arguments)x"},
             {R"x("grid": ["$2.grid.x"])x", "there is no $2"},
             {R"x("arguments": [{"u8": 256}])x", "256 does not fit in u8"},
             {R"x("arguments": ["grid.x"])x", "a number needs a type"},
             {R"x("arguments": [{"recorded": 4, "size": 12}])x", "only a part of the pointer at offset 0"},
             {R"x("bindings": ["pointer(4)"])x", "points into nothing"},
             {R"x("bindings": [{"at": "pointer(0)", "size": 17}])x", "its allocation ends 16 bytes on"},
             {R"x("bindings": ["texture(0)"])x", "which is no texture"},
             {R"x("bindings": ["buffer(tiles)"], "buffers": {"tile": {"size": 4}})x", "did you mean \"tile\"?"},
             {R"x("weights": "none.bin", "weights_argument": 0)x", "none.bin: No such file"},
             {R"x("weights": "any.spv", "weights_argument": 12)x", "offset 12 of weigh is no pointer"},
             {R"x("sites": {"addresses": [16]})x", "offset 16 is outside"},
             {R"x("types": [{"at": "pointer(8) + 1", "type": "f32"}])x", "not aligned for f32"},
             {R"x("ignore": [{"at": "pointer(8)", "channels": "a"}])x", "is for a whole image"}}) {
        const std::string entry = R"({"match": "weigh", "file": "any.spv", )" + keys + "}";
        EXPECT_THAT(message_of([&] { plan(entry, 1); }), HasSubstr(message));
    }
    EXPECT_THAT(message_of([&] { plan(R"({"match": "raise", "file": "recorded.ptx", "entry": "weigh"})", 2, "cpu"); }),
                HasSubstr("weigh takes 20 bytes of arguments, and gets 16"));
    EXPECT_THAT(message_of([&] { plan(R"({"match": "raise", "file": "recorded.ptx", "entry": "rase"})", 2, "cpu"); }),
                HasSubstr("kernels[0].entry: recorded.ptx has no kernel named rase; did you mean \"raise\"?"));
}

TEST_F(EngineTest, PatchesNothingThatIsNotProven) {
    record(".version 8.0\n.target sm_80\n.address_size 64\n");
    EXPECT_THAT(message_of([&] { plan(R"({"match": "weigh", "file": "any.spv"})", 1); }),
                HasSubstr("at offsets 0, 8 look like addresses, but the recorded kernel has no PTX"));
    const Substitution named = plan(R"({"match": "weigh", "file": "any.spv", "sites": {"addresses": [8]}})", 1);
    EXPECT_THAT(native_of(named).sites, ElementsAre(Site{8, SiteKind::address, arena_id}));
    EXPECT_EQ(plan(R"({"match": "weigh", "file": "recorded.ptx"})", 1, "cuda").warnings.size(), 1);
}

TEST_F(EngineTest, TurnsRangesIntoRules) {
    const Substitution run = plan(R"x({"run": ["tally", "paint"], "file": "any.spv",
        "outputs": ["global(total)", "$2.surface(0)", "$2.surface(16)"],
        "types": [{"at": "pointer(0)", "size": "block.x * 4", "type": "f16", "channels": 2, "ignore_channels": [1]}],
        "ignore": [{"at": "$2.surface(0)", "channels": "ga"}, {"at": "allocation(0) + 8", "size": 4}]})x",
                                  3);
    ASSERT_EQ(run.outputs.size(), 2);
    EXPECT_EQ(run.outputs[0].resource, total_id);
    EXPECT_EQ(run.outputs[1].resource, image_id);
    EXPECT_EQ(run.rules.at(arena_id),
              (compare::ResourceRule{{{{512, 16}, compare::ElementType::f16, 2, 2}}, {{8, 4}}}));
    EXPECT_EQ(run.rules.at(image_id).ignored_channels, 0b1010);
}

TEST_F(EngineTest, SaysWhyALaunchIsNotCoveredAndWhichEntriesAreIdle) {
    write("base/engine.json",
          R"({"kernels": [{"match": "paint", "file": "a.spv"}, {"match": "gone", "file": "a.spv"}]})");
    write("engine.json", text(R"({{"extends": "base/engine.json", "defaults": {{"file": "a.spv"}}, "kernels": [
        {{"match": "weigh", "when": "frame == 2 && occurrence == 1"}}, {{"match": "weig"}}, {{"match": "x", "optional": true}},
        {{"match": "raise", "ptx_hash": ["0000000000000001"]}}, {{"match": "tally", "fallback": "not yet"}},
        {{"match": "paint", "ptx_hash": ["{:016x}"]}}, {{"match": "paint"}}]}})",
                              ptx_hash(recorded_ptx())));
    const std::unique_ptr<Engine> engine = load();
    const std::vector<LaunchEntry> all = archive->launches();
    const auto cover = [&](std::size_t number) { return engine->cover(std::span(all).subspan(number - 1)); };
    EXPECT_THAT(cover(1).reason, HasSubstr("the condition of kernels[0]"));
    EXPECT_THAT(cover(2).reason, HasSubstr("does not list its PTX hash"));
    EXPECT_EQ(cover(3).reason, "not yet");
    EXPECT_EQ(cover(4).entry, "a.spv");
    EXPECT_EQ(cover(5).entry, "a.spv");
    EXPECT_THAT(engine->unmatched_entries(),
                ElementsAre("kernels[1] (\"weig\")", "kernels[3] (\"raise\")", HasSubstr("go to earlier entries"),
                            "kernels[1] (\"gone\") of base/engine.json"));
}

TEST_F(EngineTest, ReadsBothFormatsOfRrTxt) {
    write("a.spv", "shader");
    write("a.json", R"({"kernel": "paint", "block": [4, 1, 1], "probes": [[12, "%r1"]]})");
    write("b.spv", "shader");
    write("w.bin", "repacked");
    write("paint.args", Bytes(24));
    write("rr.txt",
          "\xEF\xBB\xBF"
          "D4RR0001\r\npreset 5\r\n\r\nstage enc0 a.spv 64 w.bin 16 0:rgba8 noopt\r\n"
          "stage raise b.spv 32 - - -\r\nstage tally none.spv 32 - - -\r\nstage enc1 b.spv 32 w.bin - -\r\n"
          "template enc0 paint.args\r\ntemplate raise paint.args");
    std::unique_ptr<Engine> engine = load("rr.txt");
    EXPECT_TRUE(engine->unmatched_entries().empty());
    const Substitution paint = substitute(*engine, 4, "vulkan");
    std::vector<BindingKind> kinds;
    for (const Binding& binding : native_of(paint).bindings) {
        kinds.push_back(binding.kind);
    }
    EXPECT_THAT(kinds, ElementsAre(BindingKind::arguments, BindingKind::buffer, BindingKind::buffer,
                                   BindingKind::unbound_texture, BindingKind::surface, BindingKind::buffer));
    EXPECT_EQ(native_of(paint).bindings.at(1).resource, paint.resources.at(0).resource.id);
    EXPECT_EQ(characters_of(*paint.resources.at(0).contents), "repacked");
    EXPECT_EQ(native_of(paint).subgroup_size, 64);
    EXPECT_FALSE(native_of(paint).optimize);
    EXPECT_THAT(message_of([&] { substitute(*engine, 2, "vulkan"); }), HasSubstr("has a template of 24 bytes"));
    EXPECT_THAT(message_of([&] { substitute(*engine, 3, "vulkan"); }), HasSubstr("none.spv is missing"));

    write("rr.txt", "D4RR0002\npreset 6\nstage weigh b.spv 32 - paint.args - - 0 8:788 x2\n");
    const Substitution weigh = substitute(*load(""), 1, "vulkan");
    EXPECT_EQ(native_of(weigh).bindings.at(3), (Binding{3, BindingKind::buffer, weights_id, 256}));

    for (const auto& [source, message] : std::vector<std::pair<std::string, std::string>>{
             {"D4RR0003\n", "line 1: expected D4RR0001 or D4RR0002"},
             {"D4RR0001\nstage a b.spv 32 w.bin -\n", "line 2: expected: stage NAME"},
             {"D4RR0001\nstage a b.spv 32 w.bin - 112\n", "line 2: expected OFFSET:FORMAT, not \"112\""},
             {"D4RR0001\nstage a b.spv 32 w.bin - - fast\n", "the option \"fast\" is unknown"},
             {"D4RR0001\npreset 5\n", "it lists no stage"}}) {
        write("rr.txt", source);
        EXPECT_THAT(message_of([&] { load("rr.txt"); }), HasSubstr(message));
    }
}

TEST_F(EngineTest, TheCacheCompilesAgainOnlyWhenSomethingHasChanged) {
    write("a.comp", "#define NAME \"b.h\"\n#include NAME\n");
    write("far/b.h", "1");
    write("unseen.h", "1");
    int compilations = 0;
    Compiler compiler{"1.0", [&](const CompileRequest& given) {
                          return CompiledKernel{Bytes(++compilations), {given.source, path("unseen.h")}, "careful"};
                      }};
    CompileRequest request{path("a.comp"), {}, {path("far")}};
    const auto damage = [&](std::size_t kept) {
        for (const auto& file : std::filesystem::directory_iterator(path("cache/kernels"))) {
            Bytes bytes = read_file(file);
            bytes.back() ^= std::byte{1};
            write_file(file, ByteView(bytes).first(std::min(kept, bytes.size())));
        }
    };
    const std::vector<std::function<void()>> changes = {[] {},
                                                        [&] { write("far/b.h", "2"); },
                                                        [&] { write("b.h", "hides the other"); },
                                                        [&] { write("unseen.h", "2"); },
                                                        [&] {
                                                            request.defines = {{"A", "1"}};
                                                        },
                                                        [&] { request.options = {"-O"}; },
                                                        [&] { request.target = "sm_90"; },
                                                        [&] { compiler.identity = "1.1"; },
                                                        [&] { damage(SIZE_MAX); },
                                                        [&] { damage(5); }};
    for (std::size_t step = 0; step < changes.size(); ++step) {
        changes[step]();
        EXPECT_EQ(compile_cached(path("cache"), compiler, request).image.size(), step + 1);
        const CompiledKernel again = compile_cached(path("cache"), compiler, request);
        EXPECT_EQ(again.image.size(), step + 1);
        EXPECT_EQ(again.warnings, "careful");
    }
    EXPECT_FALSE(compile_cached(path("a.comp/no folder"), compiler, request).image.empty());
}

}  // namespace
}  // namespace d4r::replay::engine
