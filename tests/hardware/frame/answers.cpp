// Reads and writes the tab-separated files of hardware answers.
#include "tests/hardware/frame/answers.h"

#include <algorithm>
#include <charconv>

#include "formats/files.h"

namespace d4r::hardware {
namespace {

class RecordReader {
public:
    explicit RecordReader(const std::filesystem::path& path) : path_(path), file_(read_file(path)) {}

    bool at_end() const { return position_ >= file_.size(); }

    std::string word() {
        const std::string_view rest = characters_of(file_).substr(std::min(position_, file_.size()));
        const std::size_t length = rest.find_first_of("\t\n");
        if (length == std::string_view::npos) {
            fail("{} is cut short; record it again", path_);
        }
        position_ += length + 1;
        return std::string(rest.substr(0, length));
    }

    std::uint64_t number(int base) {
        const std::string digits = word();
        std::uint64_t result = 0;
        const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), result, base);
        if (error != std::errc() || *end != '\0') {
            fail("{}: '{}' is not a number; record it again", path_, digits);
        }
        return result;
    }

    Bytes bytes(std::uint64_t count) {
        Bytes result = copy_of(slice(ByteView(file_), position_, count));
        position_ += count;
        return result;
    }

private:
    std::string path_;
    Bytes file_;
    std::size_t position_ = 0;
};

}  // namespace

Answers read_answers(const std::filesystem::path& path) {
    RecordReader reader(path);
    Answers answers;
    answers.device = reader.word();
    answers.settings.seed = reader.number(10);
    answers.settings.scale = static_cast<std::uint32_t>(reader.number(10));
    const bool has_outputs = path.extension() == ".raw";
    while (!reader.at_end()) {
        Answer& answer = answers.by_case[reader.word()];
        answer.fingerprint = reader.number(16);
        answer.digest = reader.number(16);
        if (has_outputs) {
            answer.outputs = reader.bytes(reader.number(10));
        }
    }
    return answers;
}

void write_answers(const std::filesystem::path& path, const Answers& answers) {
    std::string file = text("{}\t{}\t{}\n", answers.device, answers.settings.seed, answers.settings.scale);
    const bool has_outputs = path.extension() == ".raw";
    for (const auto& [name, answer] : answers.by_case) {
        file += text("{}\t{:016x}\t{:016x}", name, answer.fingerprint, answer.digest);
        file += has_outputs ? text("\t{}\n{}", answer.outputs.size(), characters_of(answer.outputs)) : "\n";
    }
    std::filesystem::create_directories(std::filesystem::absolute(path).parent_path());
    write_file(path, bytes_of(file));
}

InexactCases read_inexact_cases(const std::filesystem::path& path) {
    InexactCases cases;
    if (std::filesystem::exists(path)) {
        for (RecordReader reader(path); !reader.at_end();) {
            Inexactness& known = cases[reader.word()];
            known.fingerprint = reader.number(16);
            known.executor_digest = reader.number(16);
            known.error = reader.word();
        }
    }
    return cases;
}

void write_inexact_cases(const std::filesystem::path& path, const InexactCases& cases) {
    std::string file;
    for (const auto& [name, known] : cases) {
        file += text("{}\t{:016x}\t{:016x}\t{}\n", name, known.fingerprint, known.executor_digest, known.error);
    }
    if (file.empty()) {
        std::filesystem::remove(path);
    } else {
        write_file(path, bytes_of(file));
    }
}

}  // namespace d4r::hardware
