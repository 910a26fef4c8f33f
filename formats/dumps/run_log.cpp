// Picks NAME=VALUE words out of the log's lines, wherever a line's own prefix ends.
#include "formats/dumps/run_log.h"

#include <algorithm>

#include <sstream>
#include "formats/dumps/scanner.h"
#include "formats/text_files.h"

namespace d4r::dumps {
namespace {

// What follows the marker; nothing if the line lacks it.
Scanner after(std::string_view line, std::string_view marker) {
    const std::size_t place = line.find(marker);
    return {place == std::string_view::npos ? std::string_view() : line.substr(place + marker.size())};
}

std::optional<LoggedTexture> logged_texture(std::string_view line) {
    std::uint32_t filter = 0;
    std::uint32_t result = 0;
    after(line, " result=").number(result);
    if (result != 0 || !after(line, " filter=").number(filter) || filter > raw(FilterMode::linear)) {
        return std::nullopt;
    }
    LoggedTexture texture;
    Sampler& sampler = texture.sampler;
    sampler.filter = FilterMode{filter};
    std::uint32_t across = 0;
    std::uint32_t down = 0;
    Scanner modes = after(line, " addr=");
    texture.is_whole = modes.number(across) && modes.literal(",") && modes.number(down) &&
                       std::max(across, down) <= raw(AddressMode::border) &&
                       after(line, " flags=").number(sampler.flags, 16);
    const AddressMode second = texture.is_whole ? AddressMode{down} : AddressMode::clamp;
    sampler.address_modes = {texture.is_whole ? AddressMode{across} : second, second, second};
    std::uint32_t mip_filter = 0;
    after(line, " mipfilter=").number(mip_filter);
    sampler.mip_filter = mip_filter == 0 ? FilterMode::point : FilterMode::linear;
    after(line, " aniso=").number(sampler.max_anisotropy);
    after(line, " type=").number(texture.resource_type);
    std::uint64_t view = 0;
    texture.has_view = after(line, " view=").number(view, 16) && view != 0;
    return texture;
}

}  // namespace

RunLog::RunLog(const std::filesystem::path& path) {
    std::istringstream file(read_text_file(path));
    std::uint64_t number = 0;
    for (std::string line; std::getline(file, line); ++number) {
        std::uint64_t value = 0;
        if (line.find("cuTexObjectCreate") != std::string::npos) {
            if (const auto texture = logged_texture(line); texture && after(line, " object=").number(value, 16)) {
                creations_[ObjectHandle{value}][number] = *texture;
            }
        } else if (Scanner rest = after(line, "launch["); rest.number(value) && rest.literal("]")) {
            LoggedLaunch& launch =
                launches_.try_emplace({value, std::string(rest.word())}, LoggedLaunch{number}).first->second;
            after(line, " synchronize result=").number(launch.result);
        }
    }
}

std::optional<LoggedTexture> RunLog::texture(ObjectHandle handle, std::uint64_t sequence,
                                             const std::string& kernel) const {
    const auto known = creations_.find(handle);
    if (known == creations_.end()) {
        return std::nullopt;
    }
    const auto& by_line = known->second;
    if (const auto launch = launches_.find({sequence, kernel}); launch != launches_.end()) {
        const auto later = by_line.upper_bound(launch->second.line);
        return later == by_line.begin() ? std::nullopt : std::optional(std::prev(later)->second);
    }
    const LoggedTexture& first = by_line.begin()->second;
    const bool agree = std::ranges::all_of(by_line, [&first](const auto& other) { return other.second == first; });
    return agree ? std::optional(first) : std::nullopt;
}

std::uint32_t RunLog::failure(std::uint64_t sequence, const std::string& kernel) const {
    const auto launch = launches_.find({sequence, kernel});
    return launch == launches_.end() ? 0 : launch->second.result;
}

std::string creation_line(const ImageObject& texture) {
    const ImageDescription& description = texture.description;
    const Sampler& sampler = description.sampler;
    // CUresourcetype numbers a mipmapped array 1, and linear and pitched memory as ImageStorage does.
    const std::uint32_t type = description.storage >= ImageStorage::linear ? raw(description.storage)
                               : description.shape.mip_levels > 1          ? 1
                                                                           : 0;
    return text(
        "[d4r nvcuda] cuTexObjectCreate resource=0x1 type={} array={:#x} texture=0x2 addr={},{} filter={} "
        "flags={:#x} aniso={} mipfilter={} view={} result=0 object={:#x}\n",
        type, raw(texture.resource), raw(sampler.address_modes[0]), raw(sampler.address_modes[1]), raw(sampler.filter),
        sampler.flags, sampler.max_anisotropy, raw(sampler.mip_filter), description.view ? "0x3" : "(nil)",
        raw(texture.handle));
}

std::string launch_line(std::uint64_t sequence, std::string_view kernel) {
    return text("[d4r nvcuda] launch[{}] {} synchronize result=0\n", sequence, kernel);
}

}  // namespace d4r::dumps
