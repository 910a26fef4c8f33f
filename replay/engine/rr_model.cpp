// Reads rr.txt, in both of its formats, into the manifest that says the same.
#include "replay/engine/rr_model.h"

#include <charconv>

#include "formats/files.h"
#include "formats/text_files.h"
#include "formats/words.h"
#include "replay/engine/describe.h"
#include "replay/engine/sidecar.h"

namespace d4r::replay::engine {
namespace {

using Words = std::vector<std::string>;

Words split_at(std::string_view line, std::string_view separators) {
    Words words;
    for (std::size_t start = line.find_first_not_of(separators); start != std::string_view::npos;) {
        const std::size_t end = line.find_first_of(separators, start);
        words.emplace_back(line.substr(start, end - start));
        start = line.find_first_not_of(separators, end);
    }
    return words;
}

std::uint64_t whole_number(std::string_view word, std::string_view what) {
    std::uint32_t number = 0;
    const auto [after, error] = std::from_chars(word.data(), word.data() + word.size(), number);
    if (error != std::errc{} || after != word.data() + word.size()) {
        fail("expected {}, not \"{}\"", what, word);
    }
    return number;
}

// "96,104" or "112:rgba16f,120:r16f" or "-". What follows a colon is known from the recording.
Node offset_list(const std::string& word, std::string_view after_colon = {}) {
    Node offsets = Node::array();
    for (const std::string& item : word == "-" ? Words{} : split_at(word, ",")) {
        const std::size_t colon = item.find(':');
        if (after_colon.empty() != (colon == std::string::npos) || item.back() == ':') {
            fail("expected OFFSET{}{}, not \"{}\"", after_colon.empty() ? "" : ":", after_colon, item);
        }
        offsets.children.push_back(Node::of(whole_number(item.substr(0, colon), "an argument offset")));
    }
    return offsets;
}

// NVIDIA's kernel for a stage, or a kernel that is named like the stage.
std::string kernel_pattern(const std::string& stage, bool is_second_format) {
    const std::string name = literal_pattern(stage);
    if (!is_second_format) {
        return text("(.*_)?{}(_.*)?", name);
    }
    const std::map<std::string, std::string> unlike = {{"down", "downsample_kernel_static_hdr_no_transparency"},
                                                       {"downp", "downsample_kernel_static_hdr"},
                                                       {"pooled", "pooled_history2_kernel"}};
    const std::size_t part = name.find('_');
    const std::string kernel = unlike.contains(stage)      ? unlike.at(stage)
                               : part == std::string::npos ? name + "_kernel"
                                                           : name.substr(0, part) + "_kernel" + name.substr(part);
    return text("{}|rr2_{}", name, kernel);
}

class ModelReader {
public:
    explicit ModelReader(const std::filesystem::path& path) : path_(path), folder_(path.parent_path()) {}

    Manifest read() {
        const std::string source = read_text_file(path_);
        std::size_t number = 0;
        for (std::size_t start = 0; start < source.size();) {
            const std::size_t end = std::min(source.find_first_of("\r\n", start), source.size());
            const std::string line = source.substr(start, end - start);
            start = end + (source.compare(end, 2, "\r\n") == 0 ? 2 : 1);
            ++number;
            try {
                take(split_at(line.substr(0, line.find('#')), " \t\x1a"));
            } catch (const Error& error) {
                fail("{}: line {}: {}", path_.string(), number, error.what());
            }
        }
        try {
            return finish();
        } catch (const Error& error) {
            fail("{}: {}", path_.string(), error.what());
        }
    }

private:
    bool is_second_format() const { return format_ == "d4rr0002"; }

    void take(const Words& words) {
        if (words.empty()) {
            return;
        }
        const std::string key = d4r::words::lower_case(words[0]);
        if (format_.empty()) {
            if (key != "d4rr0001" && key != "d4rr0002") {
                fail("expected D4RR0001 or D4RR0002, not \"{}\"", words[0]);
            }
            format_ = key;
        } else if (key == "stage") {
            take_stage(words);
        } else if (key == "template") {
            if (words.size() != 3) {
                fail("expected: template STAGE FILE");
            }
            take_template(words[1], words[2]);
        } else if (key == "phases" && words.size() > 1) {
            // The stage's own shader does the same work in one pass.
            stage_named(words[1]);
        } else if ((key != "preset" && key != "arithmetic") || words.size() != 2) {
            fail("expected a stage, template, preset or arithmetic line, not \"{}\"", words[0]);
        }
    }

    Node& stage_named(const std::string& name) {
        for (Node& stage : stages_.children) {
            if (stage.at("description").spelling == name) {
                return stage;
            }
        }
        fail("no stage before this line is named {}", name);
    }

    void take_template(const std::string& stage, const std::string& file) {
        if (!stage_named(stage).find("fallback")) {
            files_.push_back(folder_ / file);
            template_bytes_[stage] = read_file(files_.back()).size();
        }
    }

    void take_stage(const Words& words) {
        const std::size_t fields = is_second_format() ? 10 : 7;
        if (words.size() < fields) {
            fail("expected: stage NAME SHADER SUBGROUP WEIGHTS {}",
                 is_second_format() ? "ARGS TEXTURES SURFACES BUFFERS POINTERS" : "TEXTURES SURFACES");
        }
        const std::string& name = words[1];
        if (!names_.emplace(name, stages_.children.size()).second) {
            fail("the stage {} is listed twice", name);
        }
        const std::size_t lists = is_second_format() ? 6 : 5;
        Node stage = Node::object({{"description", Node::of(name)},
                                   {"match", Node::of(kernel_pattern(name, is_second_format()))},
                                   {"optional", Node::truth(true)},
                                   {"file", Node::of(words[2])},
                                   {"convention", Node::of("rr")},
                                   {"sites", Node::object({{"textures", offset_list(words[lists])},
                                                           {"surfaces", offset_list(words[lists + 1], "FORMAT")}})}});
        if (const std::uint64_t subgroup = whole_number(words[3], "a subgroup size"); subgroup != 0) {
            stage.set("subgroup_size", Node::of(subgroup));
        }
        if (words[4] != "-") {
            stage.set("weights", Node::of(words[4]));
        }
        Node sidecar_keys = Node::object();
        if (const auto path = sidecar_path(folder_ / words[2])) {
            Sidecar sidecar = read_sidecar(*path);
            if (!sidecar.kernel.empty()) {
                stage.set("match", Node::of(literal_pattern(sidecar.kernel)));
            }
            sidecar_keys = std::move(sidecar.keys);
        }
        if (is_second_format()) {
            take_second_format(words, sidecar_keys, stage);
        }
        for (const std::string& option : std::span(words).subspan(fields)) {
            take_option(option, stage);
        }
        std::error_code ignored;
        if (!exists(folder_ / words[2], ignored)) {
            stage.set("fallback", Node::of(text("stage {} has no shader yet: {} is missing", name, words[2])));
            files_.push_back(folder_ / words[2]);
        }
        stages_.children.push_back(std::move(stage));
        if (is_second_format()) {
            take_template(name, words[5]);
        }
    }

    // The recording has the true offsets of POINTERS, so those need only be well formed.
    static void take_second_format(const Words& words, const Node& sidecar_keys, Node& stage) {
        offset_list(words[9], "UNITS");
        if (sidecar_keys.find("weights_argument") == nullptr) {
            stage.set("weights_argument", Node::of(24));
        }
        if (sidecar_keys.find("extra_bindings") == nullptr) {
            Node extras = Node::array();
            for (const Node& offset : offset_list(words[8]).children) {
                extras.children.push_back(Node::of(text("pointer({})", offset.spelling)));
            }
            stage.set("extra_bindings", extras);
        }
    }

    void take_option(const std::string& option, Node& stage) const {
        if (option == "noopt") {
            stage.set("optimize", Node::truth(false));
        } else if (is_second_format() && option.starts_with('x')) {
            const std::uint64_t windows = whole_number(option.substr(1), "the windows of a workgroup after x");
            stage.set("grid", Node::array({Node::of(text("ceil_div(grid.x, {})", windows)), Node::of("grid.y"),
                                           Node::of("grid.z")}));
        } else if (is_second_format() && option.starts_with('r')) {
            whole_number(option.substr(1), "the words of a record after r");
        } else if (!is_second_format() || option != "s3") {
            fail("the option \"{}\" is unknown; expected noopt{}", option, is_second_format() ? ", xN, rN or s3" : "");
        }
    }

    Manifest finish() {
        if (stages_.children.empty()) {
            fail("it lists no stage");
        }
        if (names_.contains("enc0g") && names_.contains("enc0")) {
            stage_named("enc0").set("fallback", Node::of("the model splits enc0 in two (enc0g), with an arena layout "
                                                         "of its own; build it with D4R_RR2_SPLIT=0"));
        }
        for (Node& stage : stages_.children) {
            stage.path = "stage " + stage.at("description").spelling;
            for (Node& member : stage.children) {
                member.path = stage.path + "." + member.key;
            }
        }
        Manifest manifest = manifest_from(Node::object({{"kernels", stages_}}), path_);
        for (const auto& [name, bytes] : template_bytes_) {
            manifest.entries[names_.at(name)].argument_bytes = bytes;
        }
        manifest.other_files.insert(manifest.other_files.end(), files_.begin(), files_.end());
        return manifest;
    }

    std::filesystem::path path_;
    std::filesystem::path folder_;
    std::string format_;
    Node stages_ = Node::array();
    std::map<std::string, std::size_t> names_;  // each stage's place
    std::map<std::string, std::size_t> template_bytes_;
    std::vector<std::filesystem::path> files_;
};

}  // namespace

const std::vector<std::string_view>& rr_stage_names(std::uint64_t preset) {
    static const std::vector<std::string_view> first = {"enc0", "enc1", "enc2", "enc3", "enc4", "enc5",
                                                        "dec4", "dec3", "dec2", "dec1", "dec0", "hkpn"};
    static const std::vector<std::string_view> second = {
        "enc0",   "enc1",   "enc2",   "enc3",   "enc4",   "enc5",   "dec4_0", "dec4_1", "dec3_0", "dec3_1",
        "dec2_0", "dec2_1", "dec1_0", "dec1_1", "dec0_0", "dec0_1", "post",   "down",   "pooled"};
    return preset == 6 ? second : first;
}

Manifest read_rr_model(const std::filesystem::path& rr_txt) {
    return ModelReader(rr_txt).read();
}

}  // namespace d4r::replay::engine
