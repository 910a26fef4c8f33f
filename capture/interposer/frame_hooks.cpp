// NVTX's entry for tools, through which ranges announce frames.
//
// NVTX is a header that programs compile in. It opens the library that NVTX_INJECTION64_PATH names, and hands it tables
// of functions to fill. The few layouts and numbers that this needs are fixed, so the build needs no NVTX.
#include <string>

#include "capture/frames/frame_marks.h"
#include "capture/settings.h"

namespace d4r::capture {
namespace nvtx {
namespace {

using Function = void (*)();

struct Callbacks {
    std::size_t size;
    int (*get_table)(int module, Function*** table, unsigned* last_index);
};

enum class MessageType : std::int32_t { narrow = 1, wide = 2, registered = 3 };

struct Attributes {
    std::uint16_t version;
    std::uint16_t size;
    std::array<std::uint32_t, 7> category_colour_and_payload;
    MessageType message_type;
    const void* message;
};
static_assert(sizeof(Attributes) == 48);

constexpr std::uint32_t callbacks_table = 1;
constexpr int core_module = 1;
constexpr int domain_module = 5;
constexpr int depth_is_not_tracked = -2;

// The handles of registered strings. All that must be remembered of one is whether it matched.
constexpr char matching_string = 1;
constexpr char other_string = 0;

// Throws Error the first time, if it is going to.
const KernelPattern& frame_pattern() {
    static const auto* pattern =
        new KernelPattern(Options::from_environment().frame_range, "--frame-range", KernelPattern::Extent::whole_name);
    return *pattern;
}

bool names_frame(const char* name) {
    return name != nullptr && frame_pattern().matches(name);
}

bool names_frame(const wchar_t* name) {
    std::string narrow;
    for (; name != nullptr && *name != 0; ++name) {
        narrow += *name > 0 && *name < 128 ? static_cast<char>(*name) : '?';
    }
    return name != nullptr && frame_pattern().matches(narrow);
}

bool names_frame(const Attributes* event) {
    if (event == nullptr || event->size < sizeof(Attributes)) {
        return false;
    }
    switch (event->message_type) {
        case MessageType::narrow: return names_frame(static_cast<const char*>(event->message));
        case MessageType::wide: return names_frame(static_cast<const wchar_t*>(event->message));
        case MessageType::registered: return event->message == &matching_string;
    }
    return false;
}

template <typename Name>
void mark(const Name* name) noexcept {
    frame_ranges_begun += names_frame(name) ? 1 : 0;
}

template <typename Name>
std::uint64_t start_range(const Name* name) noexcept {
    mark(name);
    return 0;
}

template <typename Name>
int push_range(const Name* name) noexcept {
    mark(name);
    return depth_is_not_tracked;
}

template <auto Handler>
auto in_domain(const void* /*domain*/, const Attributes* event) noexcept {
    return Handler(event);
}

template <typename Letter>
const void* register_string(const void* /*domain*/, const Letter* name) noexcept {
    return names_frame(name) ? &matching_string : &other_string;
}

// Fills a module's slots from `first` on. NVTX turns those that stay empty into calls that do nothing.
template <typename... Handlers>
void fill(const Callbacks& callbacks, int module, unsigned first, Handlers*... handlers) {
    Function** table = nullptr;
    unsigned last_index = 0;
    if (callbacks.get_table(module, &table, &last_index) == 0) {
        return;
    }
    unsigned index = first;
    for (const Function handler : {reinterpret_cast<Function>(handlers)...}) {
        if (index <= last_index && table[index] != nullptr) {
            *table[index] = handler;
        }
        ++index;
    }
}

void attach(const Callbacks& callbacks) {
    fill(callbacks, core_module, 1, &mark<Attributes>, &mark<char>, &mark<wchar_t>);
    fill(callbacks, core_module, 4, &start_range<Attributes>, &start_range<char>, &start_range<wchar_t>);
    fill(callbacks, core_module, 8, &push_range<Attributes>, &push_range<char>, &push_range<wchar_t>);
    fill(callbacks, domain_module, 1, &in_domain<mark<Attributes>>, &in_domain<start_range<Attributes>>);
    fill(callbacks, domain_module, 4, &in_domain<push_range<Attributes>>);
    fill(callbacks, domain_module, 10, &register_string<char>, &register_string<wchar_t>);
}

}  // namespace
}  // namespace nvtx

extern "C" {

// Each copy of NVTX in the process calls this once. Zero declines.
// NOLINTNEXTLINE(readability-identifier-naming)
[[gnu::visibility("default")]] int InitializeInjectionNvtx2(const void* (*get_export_table)(std::uint32_t)) noexcept {
    try {
        const auto* callbacks = static_cast<const nvtx::Callbacks*>(get_export_table(nvtx::callbacks_table));
        if (callbacks == nullptr || Options::from_environment().frame_range.empty()) {
            return 0;
        }
        nvtx::frame_pattern();
        nvtx::attach(*callbacks);
        return 1;
    } catch (const std::exception& error) {
        report(error.what());
        return 0;
    }
}
}

}  // namespace d4r::capture
