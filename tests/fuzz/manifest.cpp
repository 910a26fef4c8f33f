// A folder of what describes an engine: manifests with their expressions, rr.txt, sidecars and stage files.
#include "replay/engine/manifest.h"

#include "formats/text_files.h"
#include "replay/engine/rr_model.h"
#include "replay/probe/stage_file.h"
#include "tests/fuzz/mutation.h"
#include "tests/fuzz/seeds.h"

namespace d4r::fuzz {
namespace {

namespace engine = replay::engine;

// Hands a question's own operand back, so that the input decides what the operators meet.
class EchoingScope final : public engine::Scope {
public:
    engine::Value answer(const engine::Query& query) override {
        if (query.name == "pointer" || !query.symbol.empty()) {
            return {engine::Value::Kind::address, query.operand, 0, ResourceId{1}};
        }
        return query.name.starts_with('f') ? engine::Value::of_real(std::bit_cast<double>(query.operand))
                                           : engine::Value::of(query.operand);
    }
};

void use_manifest(const engine::Manifest& manifest) {
    for (const engine::Entry& entry : manifest.entries) {
        for (const KernelPattern& pattern : entry.run) {
            pattern.matches("_Z6encodePf");
        }
        engine::document_text(entry.source);
    }
}

void run_manifest(std::string_view input) {
    const std::filesystem::path folder = unpacked_folder(input);
    if (exists(folder / "rr.txt")) {
        use_manifest(engine::read_rr_model(folder / "rr.txt"));
    } else if (exists(folder / "stages.json")) {
        const replay::probe::StageSet stages = replay::probe::read_stage_file(folder / "stages.json");
        replay::probe::stage_file_text(stages.stages);
        replay::probe::blocks_in(stages.blocks, {5, 3, 2});
    } else if (exists(folder / "expression")) {
        EchoingScope scope;
        engine::Expression(engine::Node::of(read_text_file(folder / "expression"))).count(scope, 0, UINT32_MAX);
    } else if (exists(folder / "option")) {
        const std::string option = read_text_file(folder / "option");
        attempt([&] { NumberRanges(option, "--frames").contains(3); });
        attempt([&] { replay::probe::parse_blocks(option); });
        replay::probe::parse_probe(option, 1);
    } else {
        use_manifest(engine::read_manifest(folder / "engine.json"));
    }
}

Inputs manifest_seeds() {
    const std::string beside =
        packed_file("base.json", R"({"kernels": [{"match": "b", "file": "b.ptx"}]})") + packed_file("a.spv", "") +
        packed_file("a.args", "12345678") +
        packed_file("a.json",
                    R"({"kernel": "k", "addresses": [0], "textures": [[8]], "globals": ["g"], "probes": [1]})");
    Inputs seeds{
        packed_file("rr.txt", "D4RR0002\npreset 6\nstage enc0 a.spv 32 w.bin a.args 8,16 24:r16f 32 0:4 x2 r4\n") +
            beside,
        packed_file("rr.txt", "D4RR0001\nstage enc0 a.spv 0 - - - noopt\ntemplate enc0 a.args\nphases enc0\n") + beside,
        packed_file("engine.json", R"({"extends": "base.json", "kernels": [{"match": "k", "file": "a.spv"}]})") +
            beside,
        packed_file("option", "sums=after mma 3:%f1-%f8 as f32:2-5"), packed_file("option", "0-3,2,0;4,1")};
    Inputs texts = files_under("examples/engines", ".json");
    for (const char* folder : {"tests/replay/engine", "tests/replay/probe", "tests/replay/modes"}) {
        const Inputs literals = literals_under(folder);
        texts.insert(texts.end(), literals.begin(), literals.end());
    }
    for (const std::string& source : texts) {
        const auto has = [&](std::string_view part) { return source.find(part) != std::string::npos; };
        if (has("\"kernels\":")) {
            seeds.push_back(packed_file("engine.json", source));
        } else if (has("\"stages\":")) {
            seeds.push_back(packed_file("stages.json", source));
        } else if (has("\"at\": \"") && source.starts_with('{')) {
            seeds.push_back(packed_file("stages.json", text(R"({{"stages": [{}]}})", source)));
        } else if (has("\": ") && source.starts_with('"')) {
            seeds.push_back(packed_file("engine.json", text(R"({{"kernels": [{{"match": "k", {}{}}}]}})",
                                                            has("\"file\"") ? "" : R"("file": "k.comp", )", source)));
        } else if (has("(") && !has("\"") && source.size() < 60) {
            seeds.push_back(packed_file("expression", source));
        }
    }
    return seeds;
}

Inputs manifest_vocabulary() {
    Inputs texts = files_under("docs", "engine.schema.json", SIZE_MAX);
    texts.push_back(files_under("docs", "stages.schema.json", SIZE_MAX).at(0));
    texts.push_back(files_under("docs", "engine.md", SIZE_MAX).at(0));
    texts.emplace_back("(1 << 2) (1 >> 2) (-1 % 2) (-1 / 2) (~1 * 2.5) (1 - 2 + 3) (1 ? 2 : 3) (!1 || 2 && 3 ^ 4)");
    return texts;
}

}  // namespace

const Target manifest_target{"manifest", run_manifest, manifest_seeds, mutate_text, manifest_vocabulary};

}  // namespace d4r::fuzz
