// Starts the scenarios, and holds their archives against what they print.
#include "tests/capture/vulkan/layer_run.h"

#include <set>
#include <sstream>

#include "formats/chunks.h"
#include "tests/support/vulkan/environment.h"

namespace d4r::test {

Words on_vulkan(const std::string& driver, const Words& program) {
    Words command = driver == "system" ? Words() : vulkan::nvx_environment(vulkan::Validation::on);
    // An older validation layer does not know the structure that asks for 64-bit handles.
    command.insert(command.begin(), {"env", "VK_LAYER_MESSAGE_ID_FILTER=VUID-VkCuModuleCreateInfoNVX-pNext-pNext"});
    command.insert(command.end(), program.begin(), program.end());
    return command;
}

CapturedRun record_on_vulkan(const std::string& driver, const std::string& scenario, const Words& options) {
    return {driver, on_vulkan(driver, {build_path("tests/programs/layer_scenarios"), scenario}), options};
}

void expect_announced_states(const CapturedRun& run) {
    std::set<std::string> recorded;
    for (const Launch& launch : run.launches()) {
        for (const ResourceUse& use : launch.resources) {
            for (const Content& content : {use.before, use.after}) {
                const Bytes state = run.archive().read(content);
                recorded.insert(text("state {:016x} of {} bytes", checksum_of(state, 0), state.size()));
            }
        }
    }
    std::istringstream lines(run.result().output);
    std::size_t number = 0;
    for (std::string line; std::getline(lines, line);) {
        ++number;
        EXPECT_TRUE(recorded.contains(line)) << "line " << number << " is no recorded state: " << line;
    }
}

Words flaws_of(const CapturedRun& run) {
    Words reasons;
    for (const Launch& launch : run.launches()) {
        reasons.push_back(launch.flaws.empty() ? "" : launch.flaws.front().reason);
    }
    return reasons;
}

}  // namespace d4r::test
