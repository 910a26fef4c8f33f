// d4r-hardware: records a GPU's answers to the test families, and compares the executor with them.
#include <fnmatch.h>
#include <getopt.h>

#include <algorithm>
#include <cstdio>
#include <random>
#include <thread>

#include "formats/files.h"
#include "tests/hardware/frame/cpu.h"
#include "tests/hardware/frame/gpu.h"
#include "tests/hardware/frame/judge.h"
#include "tests/hardware/vulkan/target.h"

namespace d4r::hardware {
namespace {

constexpr std::string_view usage = R"(usage: d4r-hardware COMMAND [FAMILY...] [OPTION...]

Families and cases are chosen by shell patterns; the default is all of them.

  record    run on the GPU; write digests to --answers, and whole outputs to --raw if it is given
  live      compare the executor with the GPU on fresh inputs; keep the differing cases in --raw if it is given
  compare   compare the executor with the digests in --answers, or with the outputs in --raw
  list      print each case's family and name
  ptx       write the modules to --out, to try them with ptxas
  dump      write each case's module, arguments and executor outputs, and its outputs from --raw, to --out

  --case PATTERN     only the cases so named; record keeps the other cases' digests
  --answers FOLDER   default: tests/hardware/answers
  --raw FOLDER
  --out FOLDER
  --seed N           default: 0, or a new one for live
  --scale N          how many times more inputs; default: 1, or 16 for live
  --show N           differences to print for a case; default: 4
  --accept-inexact   compare --raw: list the cases that differ as known, with their measured error
  --workers N        GPU processes; default: 8
  --vulkan           compare: translated shaders on a Vulkan device, in place of the executor
  --shard I/N        only every Nth case of each family, from the Ith
  --threads N        default: one for each processor
  --driver DRIVER    system (the default), cpu or a path
)";

struct Options {
    std::string command;
    std::vector<std::string> families;
    std::string case_pattern = "*";
    std::filesystem::path answers = "tests/hardware/answers";
    std::filesystem::path raw;
    std::filesystem::path out;
    Settings settings;
    bool accept_inexact = false;
    bool on_vulkan = false;
    unsigned shard = 1;
    unsigned shard_count = 1;
    JudgeOptions judge{.threads = std::thread::hardware_concurrency()};
    GpuOptions gpu;
};

// The chosen cases of one family.
struct Selection {
    std::string family;
    std::deque<Case> all;
    std::vector<const Case*> cases;
    Answers answers;
};

void print(std::string_view line) {
    std::fwrite(line.data(), 1, line.size(), stdout);
    std::fflush(stdout);
}

bool matches(const std::string& pattern, const std::string& name) {
    return fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
}

std::uint64_t number_from(const char* digits, std::uint64_t lowest) {
    char* end = nullptr;
    const std::uint64_t number = std::strtoull(digits, &end, 10);
    if (end == digits || *end != '\0' || number < lowest) {
        fail("'{}' is not a number from {} up", digits, lowest);
    }
    return number;
}

Options parse_options(int count, char** words) {
    static constexpr option known[] = {
        {"case", required_argument, nullptr, 'c'},    {"answers", required_argument, nullptr, 'a'},
        {"raw", required_argument, nullptr, 'r'},     {"out", required_argument, nullptr, 'o'},
        {"seed", required_argument, nullptr, 's'},    {"scale", required_argument, nullptr, 'x'},
        {"show", required_argument, nullptr, 'n'},    {"accept-inexact", no_argument, nullptr, 'i'},
        {"driver", required_argument, nullptr, 'd'},  {"workers", required_argument, nullptr, 'w'},
        {"vulkan", no_argument, nullptr, 'v'},        {"shard", required_argument, nullptr, 'p'},
        {"threads", required_argument, nullptr, 't'}, {nullptr, 0, nullptr, 0},
    };
    Options options{.command = count > 1 ? words[1] : ""};
    if (options.command == "live") {
        options.settings = {.seed = std::random_device()(), .scale = 16};
    }
    for (int letter = 0; (letter = getopt_long(count, words, "", known, nullptr)) != -1;) {
        switch (letter) {
            case 'c': options.case_pattern = optarg; break;
            case 'a': options.answers = optarg; break;
            case 'r': options.raw = optarg; break;
            case 'o': options.out = optarg; break;
            case 's': options.settings.seed = number_from(optarg, 0); break;
            case 'x': options.settings.scale = number_from(optarg, 1); break;
            case 'n': options.judge.examples = number_from(optarg, 0); break;
            case 'i': options.accept_inexact = true; break;
            case 'd': options.gpu.driver = optarg; break;
            case 'w': options.gpu.workers = number_from(optarg, 1); break;
            case 'v': options.on_vulkan = true; break;
            case 't': options.judge.threads = number_from(optarg, 1); break;
            case 'p': {
                const std::string both = optarg;
                options.shard = number_from(both.substr(0, both.find('/')).c_str(), 1);
                options.shard_count = number_from(both.substr(both.find('/') + 1).c_str(), options.shard);
                break;
            }
            default: fail("{}", usage);
        }
    }
    options.families.assign(words + std::min(optind + 1, count), words + count);
    if (options.accept_inexact && (options.command != "compare" || options.raw.empty())) {
        fail("--accept-inexact measures the error, so it needs compare --raw");
    }
    if (options.on_vulkan && (options.command != "compare" || options.accept_inexact)) {
        fail("--vulkan goes only with compare, and not with --accept-inexact");
    }
    if (options.out.empty() && (options.command == "ptx" || options.command == "dump")) {
        fail("{} needs --out FOLDER", options.command);
    }
    return options;
}

std::deque<Selection> select_cases(const Options& options) {
    const bool reads_raw = !options.raw.empty() && (options.command == "compare" || options.command == "dump");
    std::deque<Selection> selections;
    for (const Family* family : Family::all()) {
        const auto names_it = [&](const std::string& pattern) { return matches(pattern, family->name()); };
        const auto file =
            reads_raw ? options.raw / (family->name() + ".raw") : options.answers / (family->name() + ".tsv");
        if ((!options.families.empty() && std::none_of(options.families.begin(), options.families.end(), names_it)) ||
            (reads_raw && !std::filesystem::exists(file))) {
            continue;
        }
        Selection& selection = selections.emplace_back();
        selection.family = family->name();
        selection.answers.settings = options.settings;
        if (reads_raw || (options.command == "compare" && std::filesystem::exists(file))) {
            selection.answers = read_answers(file);
        }
        selection.all = family->generate(selection.answers.settings);
        std::size_t position = 0;
        for (const Case& test_case : selection.all) {
            if (matches(options.case_pattern, test_case.name) &&
                position++ % options.shard_count + 1 == options.shard &&
                (!reads_raw || selection.answers.by_case.contains(test_case.name))) {
                selection.cases.push_back(&test_case);
            }
        }
        if (selection.cases.empty()) {
            selections.pop_back();
        }
    }
    if (selections.empty()) {
        fail("no case is chosen; see d4r-hardware list");
    }
    return selections;
}

// Fills in the selections' answers. Returns whether every case ran.
bool ask_gpu(std::deque<Selection>& selections, const Options& options) {
    std::vector<const Case*> cases;
    for (const Selection& selection : selections) {
        cases.insert(cases.end(), selection.cases.begin(), selection.cases.end());
    }
    GpuResults results = run_on_gpu(cases, options.gpu);
    std::size_t failures = 0;
    auto outcome = results.outcomes.begin();
    for (Selection& selection : selections) {
        selection.answers.device = results.device;
        for (const Case* test_case : selection.cases) {
            if (outcome->failure.empty()) {
                const std::uint64_t digest = digest_of(outcome->outputs);
                selection.answers.by_case[test_case->name] = {test_case->fingerprint(), digest,
                                                              std::move(outcome->outputs)};
            } else {
                print(text("{}: {}: on the GPU: {}\n", selection.family, test_case->name, outcome->failure));
                ++failures;
            }
            ++outcome;
        }
    }
    print(text("{} of {} ran on {} (seed {}, scale {})\n", cases.size() - failures, counted(cases.size(), "case"),
               results.device, options.settings.seed, options.settings.scale));
    return failures == 0;
}

void save_answers(Selection& selection, const Options& options) {
    if (!options.raw.empty()) {
        write_answers(options.raw / (selection.family + ".raw"), selection.answers);
    }
    if (options.settings != Settings()) {
        return;
    }
    const std::filesystem::path file = options.answers / (selection.family + ".tsv");
    if (selection.cases.size() < selection.all.size() && std::filesystem::exists(file)) {
        selection.answers.by_case.merge(read_answers(file).by_case);
    }
    write_answers(file, selection.answers);
}

std::string match_row(const Selection& selection, const std::vector<Judgement>& judgements) {
    std::map<Standing, std::size_t> counts;
    std::uint64_t words = 0;
    std::uint64_t differing = 0;
    bool measured = true;
    for (const Judgement& judgement : judgements) {
        ++counts[judgement.standing];
        words += judgement.words;
        differing += judgement.differing_words;
        measured = measured && (judgement.standing == Standing::exact || judgement.differing_words != 0);
    }
    const std::size_t exact = counts[Standing::exact];
    const std::size_t inexact = counts[Standing::known_inexact];
    const auto percent = [](std::uint64_t part, std::uint64_t whole) {
        const std::uint64_t millionths = part * 1'000'000 / whole;  // rounded down, so that 100 means all
        return text("{}.{:04}%", millionths / 10'000, millionths % 10'000);
    };
    return text("{:<24}{:>7}{:>7}{:>9}{:>9}{:>11}{:>12}{:>11}\n", selection.family, judgements.size(), exact, inexact,
                judgements.size() - exact - inexact, percent(exact, judgements.size()), words,
                measured ? percent(words - differing, words) : "-");
}

// Returns whether every case passes.
bool compare_with_answers(std::deque<Selection>& selections, const Options& options) {
    std::string table = text("{:<24}{:>7}{:>7}{:>9}{:>9}{:>11}{:>12}{:>11}\n", "family", "cases", "exact", "inexact",
                             "failing", "of cases", "words", "of words");
    bool all_pass = true;
    for (Selection& selection : selections) {
        const std::filesystem::path inexact_file = options.answers / (selection.family + ".inexact");
        InexactCases known = read_inexact_cases(inexact_file);
        const auto judgements = judge_cases(selection.cases, selection.answers,
                                            options.accept_inexact ? InexactCases() : known, options.judge);
        for (std::size_t index = 0; index < judgements.size(); ++index) {
            const Judgement& judgement = judgements[index];
            const Case& test_case = *selection.cases[index];
            all_pass = all_pass && judgement.passes();
            if (judgement.standing == Standing::exact) {
                known.erase(test_case.name);
                selection.answers.by_case.erase(test_case.name);
                continue;
            }
            print(text("{}: {}: {}{}\n{}", selection.family, test_case.name,
                       judgement.passes() ? "known to be inexact: " : "", judgement.summary, judgement.examples));
            if (judgement.standing == Standing::different) {
                known[test_case.name] = {test_case.fingerprint(), judgement.executor_digest, judgement.summary};
            }
        }
        table += match_row(selection, judgements);
        if (options.accept_inexact && selection.answers.settings == Settings()) {
            write_inexact_cases(inexact_file, known);
        }
        if (options.command == "live" && !options.raw.empty() && !selection.answers.by_case.empty()) {
            write_answers(options.raw / (selection.family + ".raw"), selection.answers);
        }
    }
    print(table);
    return all_pass;
}

// Returns whether every case that can be translated passes, and there is one.
bool compare_on_vulkan(const std::deque<Selection>& selections, const Options& options) {
    constexpr const char* row = "{:<28}{:>7}{:>9}{:>7}{:>9}{:>9}\n";
    std::string table = text(row, "family", "cases", "refused", "exact", "inexact", "failing");
    std::size_t passing = 0;
    std::size_t failing = 0;
    std::vector<VulkanBatch> batches;
    batches.reserve(selections.size());
    for (const Selection& selection : selections) {
        batches.push_back({selection.family, selection.cases, &selection.answers,
                           read_inexact_cases(options.answers / (selection.family + ".inexact"))});
    }
    judge_on_vulkan(batches, options.judge, [&](const VulkanBatch& batch) {
        std::map<Standing, std::size_t> counts;
        std::size_t refused = 0;
        for (std::size_t index = 0; index < batch.cases.size(); ++index) {
            const std::optional<Judgement>& judgement = batch.judgements[index];
            const bool is_first_refusal = !judgement && refused++ == 0;
            if (is_first_refusal || (judgement && !judgement->passes())) {
                print(text("{}: {}: {}\n{}", batch.family, batch.cases[index]->name,
                           judgement ? judgement->summary : "refused: " + batch.refusals[index],
                           judgement ? judgement->examples : ""));
            }
            if (judgement) {
                ++counts[judgement->standing];
            }
        }
        const std::size_t passed = counts[Standing::exact] + counts[Standing::known_inexact];
        const std::size_t failed = batch.cases.size() - refused - passed;
        print(text("{}: {} passed, {} refused, {} failed\n", batch.family, passed, refused, failed));
        table += text(row, batch.family, batch.cases.size(), refused, counts[Standing::exact],
                      counts[Standing::known_inexact], failed);
        passing += passed;
        failing += failed;
    });
    print(table);
    return failing == 0 && passing != 0;
}

void write_modules(const Selection& selection, const std::filesystem::path& folder) {
    std::filesystem::create_directories(folder);
    std::vector<const Case*> bodies;
    for (std::size_t index = 0; index < selection.cases.size(); ++index) {
        const Case& test_case = *selection.cases[index];
        if (!test_case.body.empty()) {
            bodies.push_back(&test_case);
        } else if (index == 0 || test_case.ptx != selection.cases[index - 1]->ptx) {
            write_file(folder / text("{}.{}.ptx", selection.family, index), bytes_of(test_case.ptx));
        }
    }
    if (!bodies.empty()) {
        write_file(folder / (selection.family + ".ptx"), bytes_of(module_text(bodies)));
    }
}

void dump_cases(const Selection& selection, const std::filesystem::path& root) {
    for (const Case* test_case : selection.cases) {
        std::string name = test_case->name;
        std::replace(name.begin(), name.end(), '/', '_');
        const std::filesystem::path folder = root / selection.family / name;
        std::filesystem::create_directories(folder);
        write_file(folder / "module.ptx", bytes_of(module_text({test_case})));
        for (const Argument& argument : test_case->arguments) {
            write_file(folder / (argument.name + ".in"), argument.contents());
        }
        write_file(folder / "executor.out", run_on_cpu(*test_case).outputs);
        if (const auto answer = selection.answers.by_case.find(test_case->name);
            answer != selection.answers.by_case.end()) {
            write_file(folder / "gpu.out", answer->second.outputs);
        }
    }
}

// Returns whether all went well.
bool run_command(const Options& options) {
    constexpr std::array<std::string_view, 6> commands{"record", "live", "compare", "list", "ptx", "dump"};
    if (std::find(commands.begin(), commands.end(), options.command) == commands.end()) {
        fail("{}", usage);
    }
    std::deque<Selection> selections = select_cases(options);
    const bool all_ran = (options.command != "record" && options.command != "live") || ask_gpu(selections, options);
    if (options.on_vulkan) {
        return compare_on_vulkan(selections, options);
    }
    if (options.command == "live" || options.command == "compare") {
        return compare_with_answers(selections, options) && all_ran;
    }
    for (Selection& selection : selections) {
        if (options.command == "record") {
            save_answers(selection, options);
        } else if (options.command == "ptx") {
            write_modules(selection, options.out);
        } else if (options.command == "dump") {
            dump_cases(selection, options.out);
        } else {
            for (const Case* test_case : selection.cases) {
                print(text("{}\t{}\n", selection.family, test_case->name));
            }
        }
    }
    return all_ran;
}

}  // namespace
}  // namespace d4r::hardware

int main(int count, char** words) {
    try {
        return d4r::hardware::run_command(d4r::hardware::parse_options(count, words)) ? 0 : 1;
    } catch (const std::exception& error) {
        std::fprintf(stderr, "d4r-hardware: %s\n", error.what());
        return 2;
    }
}
