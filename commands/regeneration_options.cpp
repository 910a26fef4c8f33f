// Picks the back ends that are likeliest to give the recorded bits.
#include "commands/regeneration_options.h"

#include "commands/cache_folder.h"
#include "formats/names.h"
#include "replay/cpu_backend/backend.h"
#include "replay/cuda/backend.h"

namespace d4r {

void RegenerationOptions::declare(Command command) {
    command.section("Lean archives");
    command.choice("--regenerate-on", {"cpu", "cuda"}, backend,
                   "Where a lean archive's results are computed again (default: for an NVIDIA GPU's recording cuda, "
                   "and cpu where that is absent or fails a digest; else cpu)");
    command.option("--regenerate-driver", "system|cpu|PATH", driver, "The libcuda for that, such as ZLUDA's");
    command.section();
}

replay::ReferenceOptions RegenerationOptions::for_recording(const Provenance& recording, std::string_view activity) {
    if (backend == "cpu" && !driver.empty()) {
        fail("a driver belongs to the cuda back end, not to cpu");
    }
    replay::ReferenceOptions options = settings;
    const bool only_cuda = backend == "cuda" || !driver.empty();
    if (only_cuda || (backend.empty() && recording.driver_kind == DriverKind::nvidia)) {
        options.backends.push_back({"cuda", replay::make_cuda_backend});
    }
    if (!only_cuda) {
        options.backends.push_back({"cpu", replay::make_cpu_backend});
    }
    options.driver = driver.empty() ? "system" : driver;
    options.cache_folder = cache_folder();
    options.progress = [this, words = std::string(activity)](std::uint64_t done, std::uint64_t total) {
        progress_.show(words, done, total);
    };
    // The work starts again after a crash, and would say the same.
    options.announce = [this, said = std::make_shared<std::string>()](const std::string& line) {
        progress_.clear();
        print(stderr, line == *said ? "" : text("{}: {}\n", command_, printable(line)));
        *said = line;
    };
    return options;
}

std::unique_ptr<replay::FullArchive> RegenerationOptions::open(const std::string& archive, const Selection& selection) {
    auto full = std::make_unique<replay::FullArchive>(
        archive, selection, for_recording(ArchiveReader(archive).provenance(), "regenerating"));
    progress_.clear();
    return full;
}

}  // namespace d4r
