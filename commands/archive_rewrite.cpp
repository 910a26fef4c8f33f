// d4r-archive rewrite: a recording with seeded weights or inputs, and with the results that those give.
#include <algorithm>
#include <charconv>
#include <cmath>

#include "commands/archive_command.h"
#include "formats/names.h"
#include "replay/regenerate/finite.h"
#include "replay/regenerate/rewrite.h"

namespace d4r {
namespace {

constexpr const char* rewrite_footer =
    R"(It prints what it replaced, and what still holds recorded bytes. The code stays as it is.
Exit status 1 if --require-finite finds a NaN or an infinity; the archive is still written.

Examples:
  d4r-archive rewrite run.d4r --weights --inputs --clear-state -o fixture.d4r
  d4r-archive rewrite run.d4r --resource 3@4096:512=f16 --range=-8:8 --seed 7 -o wide.d4r
  d4r-archive rewrite run.d4r --inputs --nans 0.001 --infinities 0.001 \
      --require-finite images -o hostile.d4r)";

std::pair<double, double> value_range(const std::string& word) {
    std::pair<double, double> range;
    const char* end = word.data() + word.size();
    const auto low = std::from_chars(word.data(), end, range.first);
    const bool has_colon = low.ec == std::errc() && low.ptr != end && *low.ptr == ':';
    const auto high = has_colon ? std::from_chars(low.ptr + 1, end, range.second) : low;
    if (!has_colon || high.ec != std::errc() || high.ptr != end || !std::isfinite(range.second - range.first) ||
        range.first > range.second) {
        fail("--range {}: expected the lowest and the highest value, such as 0:100 or -1:1", word);
    }
    return range;
}

class RewriteCommand : public ArchiveCommand {
public:
    Command declare(Command parent) override {
        Command command =
            subcommand(parent, "rewrite", "Puts seeded values in place of weights or inputs, and computes the results",
                       rewrite_footer);
        command.option("-o,--output", "FILE", output_, "The archive to write");
        command.selection(selection_);
        declare_targets(command);
        declare_values(command);
        command.option(
            "--require-finite", "LIST",
            [this](const std::string& list) { claim_ = replay::FiniteClaim::from(list, "--require-finite"); },
            "Fail if a launch writes a NaN or an infinity here: resources as for --resource, or `images`");
        command.choice("--backend", {"cpu", "cuda"}, regeneration.backend,
                       "The reference (default: cuda for an NVIDIA GPU's recording, if a driver is present; else cpu)");
        command.option("--driver", "system|cpu|PATH", regeneration.driver, "The libcuda of the cuda back end");
        command.choice("--numerics", replay::numerics_names(), numerics_,
                       "On cpu, whose arithmetic to reproduce (default: the recorded device's)");
        command.option("--timeout", "SECONDS", timeout_, "Give up on a kernel that runs longer (default: no limit)");
        command.flag("--allow-flawed", request_.allow_flawed, "Run launches marked as raced or incomplete too");
        return command;
    }

    int run() override {
        check_output(output_);
        settle();
        PendingFile file(output_);
        const SelectedLaunches selected(*this, selection_);
        if (selected.status() != exit_pass) {
            fail("select launches that regenerate");
        }
        replay::ReferenceOptions options = regeneration.for_recording(selected.archive.provenance(), "launches");
        if (!numerics_.empty()) {
            const std::vector<std::string>& names = replay::numerics_names();
            options.numerics = static_cast<cpu::Numerics>(std::ranges::find(names, numerics_) - names.begin());
        }
        const std::string account =
            replay::rewrite(selected.archive, selected.launches, request_, file.path(), options);
        regeneration.clear_progress();
        file.keep();
        print(stdout, account);
        say_written(output_);
        return claim_ ? judge_claim(*claim_) : exit_pass;
    }

private:
    void declare_targets(Command command) {
        const auto parts_into = [](std::vector<replay::ResourcePart>& parts, const char* option) {
            return [&parts, option](const std::string& list) { parts = replay::resource_parts(list, option); };
        };
        command.flag("--weights", request_.weights, "Replace the buffers that are the same at every launch");
        command.flag("--inputs", request_.inputs,
                     "Replace the images that launches only read, and such buffers if they change between launches");
        command.flag("--clear-state", request_.clear_state,
                     "Start all that launches write from zeros, since it was computed from the real weights");
        command.option("--resource", "ID[@OFFSET:BYTES][=TYPE],...", parts_into(request_.parts, "--resource"),
                       "Replace these bytes too. `info --launch N` gives the ids");
        command.option("--keep", "ID,...", parts_into(request_.kept, "--keep"),
                       "Resources that --weights, --inputs and --clear-state leave alone, such as tables of indices");
    }

    void declare_values(Command command) {
        const std::vector<std::string_view>& types = compare::element_type_names();
        command.choice("--type", {types.begin(), types.end()}, type_,
                       "The type of buffers (default: bytes that are small finite numbers in every float format)");
        command.option(
            "--range", "LOW:HIGH", [this](const std::string& word) { request_.values.range = value_range(word); },
            "Of typed values (default: floats from -1 to 1, or from 0 in images; integers of any size)");
        command.option("--nans", "SHARE", nans_, "Make this share of the floats NaNs, from 0 to 1");
        command.option("--infinities", "SHARE", infinities_, "Make this share of the floats infinite");
        command.option("--seed", "N", seed_, "The same seed gives the same values on every machine (default: 1)");
    }

    void settle() {
        if (!request_.weights && !request_.inputs && !request_.clear_state && request_.parts.empty() &&
            !request_.allow_flawed) {
            fail("say what to replace, with --weights, --inputs, --clear-state or --resource");
        }
        request_.type = compare::element_type_named(type_);
        request_.values.seed = seed_;
        request_.values.nan_share = nans_.value_or(0);
        request_.values.infinity_share = infinities_.value_or(0);
        if (request_.values.nan_share + request_.values.infinity_share > 1) {
            fail("--nans and --infinities are shares, which together can be at most 1");
        }
        if (!numerics_.empty() && (regeneration.backend == "cuda" || !regeneration.driver.empty())) {
            fail("--numerics belongs to --backend cpu");
        }
        regeneration.backend = numerics_.empty() ? regeneration.backend : "cpu";
        constexpr double longest_seconds = 1e8;
        regeneration.settings.timeout = std::chrono::ceil<std::chrono::milliseconds>(
            std::chrono::duration<double>(std::min(timeout_.value_or(0), longest_seconds)));
    }

    int judge_claim(const replay::FiniteClaim& claim) const {
        constexpr std::size_t most_listed = 20;
        const std::vector<std::string> findings =
            replay::non_finite_writes(ArchiveReader(output_), claim, "--require-finite");
        for (const std::string& finding : std::span(findings).first(std::min(findings.size(), most_listed))) {
            print(stdout, finding + '\n');
        }
        print(stdout, findings.empty() ? "PASS: every value that was written there is finite\n"
                                       : text("FAIL: {} values that are not finite\n",
                                              counted(findings.size(), "result has", "results have")));
        return findings.empty() ? exit_pass : exit_fail;
    }

    Selection selection_;
    std::string output_;
    replay::RewriteRequest request_;
    std::optional<replay::FiniteClaim> claim_;
    std::string type_;
    std::string numerics_;
    unsigned seed_ = 1;
    std::optional<double> nans_;
    std::optional<double> infinities_;
    std::optional<double> timeout_;
};

}  // namespace

std::unique_ptr<ArchiveCommand> make_rewrite_command() {
    return std::make_unique<RewriteCommand>();
}

}  // namespace d4r
