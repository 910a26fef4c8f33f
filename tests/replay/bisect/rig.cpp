// Runs the executor for a recording's results, and the replay loop for a bisect.
#include "tests/replay/bisect/rig.h"

#include <deque>

#include "formats/files.h"
#include "replay/bisect/bisect.h"
#include "replay/cpu/executor.h"
#include "replay/cpu_backend/backend.h"
#include "replay/engine/engine.h"
#include "tests/support/recording.h"

namespace d4r::test {

void record_kernel(const std::string& archive, const std::string& ptx, const std::string& kernel,
                   const LaunchShape& shape) {
    constexpr std::size_t floats = 16384;
    constexpr std::uint32_t count = 500;
    std::vector<float> numbers(floats);
    std::uint32_t random = 1;
    for (float& number : numbers) {
        random = random * 1664525 + 1013904223;
        number = static_cast<float>(random >> 8) * 0x1p-22F - 2;
    }
    Bytes source = bytes_from(numbers);
    Bytes result(2 * source.size());
    Recording recording(archive, ptx);
    std::vector<Recording::Effect> effects = {{recording.buffer(source)}, {recording.buffer(result)}};

    cpu::Program program({ptx});
    cpu::AddressSpace memory;
    memory.map(recording.address(effects[0].resource), source);
    memory.map(recording.address(effects[1].resource), result);
    std::deque<Bytes> globals;
    for (const cpu::GlobalVariable& variable : program.globals()) {
        Bytes& bytes = globals.emplace_back(variable.size);
        const DeviceAddress address{0x6000'0000'0000 + (globals.size() << 24)};
        memory.map(address, bytes);
        program.place_global(variable.name, address);
    }
    for (std::size_t index = 0; index < globals.size(); ++index) {
        program.initialize_global(program.globals()[index].name, globals[index]);
    }
    const std::vector<Parameter>& parameters = program.find_kernel(kernel)->parameters;
    Bytes arguments(parameters.back().offset + parameters.back().size);
    write_at(arguments, 0, recording.address(effects[0].resource));
    write_at(arguments, 8, recording.address(effects[1].resource));
    write_at(arguments, 16, count);
    program.run(kernel, shape, arguments, memory, {.threads = 1});

    effects[1].after = result;
    Launch launch = recording.next(kernel, effects);
    launch.shape = shape;
    launch.arguments = arguments;
    launch.parameters = parameters;
    recording.writer.write(launch);
    recording.writer.finish();
}

std::string write_engine(const ScratchFolder& folder, const std::string& ptx) {
    write_file(folder / "edited.ptx", bytes_of(ptx));
    write_file(folder / "engine.json", bytes_of(R"({"kernels": [{"match": ".*", "file": "edited.ptx"}]})"));
    return folder / "engine.json";
}

compare::LaunchResult bisect_copy(const std::string& archive, std::uint64_t launch, const std::string& edited_ptx,
                                  std::chrono::seconds timeout) {
    const ScratchFolder folder;
    replay::ReplayOptions options;
    options.archive = archive;
    options.selection.launches = {std::to_string(launch), "--launch"};
    options.backends = {{"cpu", replay::make_cpu_backend}};
    options.fallbacks = {"cpu"};
    options.threads = 1;
    options.timeout = timeout;
    options.engine = write_engine(folder, edited_ptx);
    options.make_engine = [&](const ArchiveReader& opened) { return replay::load_engine(options.engine, opened); };
    options.bisect = replay::bisect_stage;
    compare::Report report = replay::replay(options);
    if (report.launches.size() != 1) {
        fail("{}: {}", archive, report.failure);
    }
    return std::move(report.launches.front());
}

}  // namespace d4r::test
