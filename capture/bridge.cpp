// The variables of d4r that a capture changes, keeps or warns of.
#include "capture/bridge.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <string_view>

#include "capture/settings.h"
#include "formats/text.h"
#include "formats/words.h"

namespace d4r::capture {
namespace {

// Set by d4r-capture only. The first holds NAME=VALUE, and the second names that each end in a comma.
constexpr const char* bridged_driver_variable = "D4R_CAPTURE_BRIDGED_DRIVER";
constexpr const char* warned_variable = "D4R_CAPTURE_WARNED_OF";

struct SpoilingSetting {
    const char* name;
    const char* harm;
};

constexpr std::array spoiling_settings{
    SpoilingSetting{"D4R_ENGINE", "the network then runs outside CUDA, and is not recorded; set it to 0"},
    SpoilingSetting{"D4R_SHIM_OUTPUT_DIRECT",
                    "the last kernel's stores then bypass its surface, and the output is not recorded; set it to 0"},
    SpoilingSetting{"D4R_SHIM_GPU_INPUT_WAIT",
                    "launches are then queued behind a wait, where ZLUDA cannot copy their images; set it to 0"},
    SpoilingSetting{"D4R_ZLUDA_NATIVE_DIR",
                    "the results are then those of native kernels, not of the recorded PTX; unset it for a reference"},
    SpoilingSetting{"D4R_CUDA_REPLACE_DIR",
                    "the modules are then the replacements, not the game's; unset it for a reference"},
};

std::string variable_value(const char* name) {
    const char* value = std::getenv(name);
    return value == nullptr ? "" : value;
}

bool is_turned_on(const char* name) {
    const std::string value = words::lower_case(variable_value(name));
    return !value.empty() && value != "0" && value != "false" && value != "no" && value != "off";
}

}  // namespace

void lead_bridge_to(const std::filesystem::path& interposer) {
    const char* name =
        variable_value("D4R_CUDA_BACKEND") == "microcuda" ? "D4R_MICROCUDA_LIBCUDA" : "D4R_ZLUDA_LIBCUDA";
    const std::string driver = variable_value(name);
    std::error_code ignored;
    if (!driver.empty() && !std::filesystem::equivalent(driver, interposer, ignored)) {
        setenv(bridged_driver_variable, text("{}={}", name, driver).c_str(), 1);
        setenv(name, interposer.c_str(), 1);
    }
}

std::string take_bridged_driver() {
    const std::string setting = variable_value(bridged_driver_variable);
    const std::size_t equals = setting.find('=');
    if (equals == std::string::npos) {
        return {};
    }
    const std::string name = setting.substr(0, equals);
    std::string driver = setting.substr(equals + 1);
    // A script may have chosen another library since. Replacing a value, unlike adding one, moves nothing that another
    // thread could be reading.
    if (std::filesystem::path(variable_value(name.c_str())).filename() == interposer_file_name) {
        setenv(name.c_str(), driver.c_str(), 1);
    }
    return driver;
}

std::vector<std::pair<std::string, std::string>> bridge_settings() {
    std::vector<std::pair<std::string, std::string>> settings;
    for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
        const std::string_view setting = *entry;
        const std::size_t equals = setting.find('=');
        if (setting.starts_with("D4R_") && !setting.starts_with("D4R_CAPTURE_") && equals != std::string_view::npos) {
            settings.emplace_back(setting.substr(0, equals), setting.substr(equals + 1));
        }
    }
    std::sort(settings.begin(), settings.end());
    return settings;
}

void warn_of_bridge_settings() {
    const std::string warned = variable_value(warned_variable);
    for (const auto& [name, harm] : spoiling_settings) {
        if (is_turned_on(name) && warned.find(text("{},", name)) == std::string::npos) {
            report(text("warning: {} is {}: {}", name, variable_value(name), harm));
        }
    }
}

void pass_warnings_on() {
    std::string warned;
    for (const SpoilingSetting& setting : spoiling_settings) {
        warned += is_turned_on(setting.name) ? text("{},", setting.name) : "";
    }
    setenv(warned_variable, warned.c_str(), 1);
}

}  // namespace d4r::capture
