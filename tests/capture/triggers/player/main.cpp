// A program that plays its arguments: a word of capitals launches the kernels of those names, and the rest are actions.
#include <dlfcn.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <functional>
#include <map>
#include <string>

#include "capture/frames/presented_copy.h"
#include "capture/tally.h"
#include "formats/driver/cuda_api.h"

#if __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>
#define HAS_NVTX
#endif

#define CALL(name, ...) require(reinterpret_cast<decltype(&name)>(dlsym(driver, #name))(__VA_ARGS__) == 0, #name)

namespace {

void* driver = nullptr;
CUmodule module = nullptr;
CUdeviceptr counter = 0;

void require(bool holds, const char* what) {
    if (!holds) {
        std::fprintf(stderr, "frame_player: %s failed\n", what);
        std::exit(3);
    }
}

// As d4r's bridge does.
void start() {
    const char* named = std::getenv("D4R_ZLUDA_LIBCUDA");
    driver = dlopen(named != nullptr ? named : "libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    require(driver != nullptr, "dlopen");
    std::string ptx = ".version 6.0\n.target sm_50\n.address_size 64\n";
    for (const char name : std::string("ABCDS")) {
        ptx += std::string(".visible .entry ") + name + R"((.param .u64 counter) {
            .reg .b64 %address;
            ld.param.u64 %address, [counter];
            red.global.add.u32 [%address], 1;
            ret;
        })" + "\n";
    }
    CUcontext context = nullptr;
    CALL(cuInit, 0);
    CALL(cuCtxCreate_v2, &context, 0, 0);
    CALL(cuModuleLoadData, &module, ptx.c_str());
    CALL(cuMemAlloc_v2, &counter, 4);
    CALL(cuMemsetD32_v2, counter, 0, 1);
}

void launch(const std::string& names) {
    for (const char name : names) {
        CUfunction kernel = nullptr;
        void* argument = &counter;
        CALL(cuModuleGetFunction, &kernel, module, std::string(1, name).c_str());
        CALL(cuLaunchKernel, kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, &argument, nullptr);
    }
}

// Waiting for d4r-capture's own files keeps the tests exact on a loaded machine.
template <typename Value>
Value read_from_run_folder(const char* name) {
    Value value{};
    std::ifstream(std::string(std::getenv("D4R_CAPTURE_RUN_FOLDER")) + "/" + name)
        .read(reinterpret_cast<char*>(&value), sizeof value);
    return value;
}

void wait_until(const std::function<bool()>& holds) {
    for (int attempt = 0; !holds(); ++attempt) {
        require(attempt < 60'000, "waiting");
        usleep(1000);
    }
}

void signal_capture(const std::string& signal) {
    const auto before = read_from_run_folder<std::uint64_t>("signals");
    kill(getppid(), std::stoi(signal));
    wait_until([&] { return read_from_run_folder<std::uint64_t>("signals") != before; });
}

void die_once_finished(const std::string& launches) {
    wait_until([&] {
        const auto tally = read_from_run_folder<d4r::capture::Tally>("tally-1");
        return tally.is_complete && tally.launches == std::stoul(launches);
    });
    raise(SIGKILL);
}

void write_trigger(const std::string& path, const char* contents) {
    usleep(30'000);  // so that its time differs from the last one's, and the capture is due to look again
    std::ofstream(path) << contents;
}

#ifdef HAS_NVTX
void registered_range(const std::string& name) {
    nvtxDomainHandle_t domain = nvtxDomainCreateA("game");
    nvtxEventAttributes_t event{.version = NVTX_VERSION, .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE};
    event.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
    event.message.registered = nvtxDomainRegisterStringA(domain, name.c_str());
    nvtxDomainRangePushEx(domain, &event);
    nvtxDomainRangePop(domain);
}
#endif

using Word = const std::string&;

std::map<std::string, std::function<void(Word)>> actions() {
    return {
        {"touch", [](Word path) { write_trigger(path, ""); }},
        {"write", [](Word path) { write_trigger(path, "notes"); }},
        {"signal-capture", signal_capture},
        {"raise", [](Word signal) { raise(std::stoi(signal)); }},
        {"die-after", die_once_finished},
        {"print", [](Word name) { std::puts(std::getenv(name.c_str())); }},
        {"present", [](Word) { reinterpret_cast<void (*)()>(dlsym(RTLD_DEFAULT, "d4r_capture_present"))(); }},
        {"vulkan-present",
         [](Word) {
             reinterpret_cast<d4r::capture::PresentListener>(dlsym(RTLD_DEFAULT, d4r::capture::present_listener_name))(
                 nullptr);
         }},
#ifdef HAS_NVTX
        {"push", [](Word name) { nvtxRangePushA(name.c_str()); }},
        {"pop", [](Word) { nvtxRangePop(); }},
        {"range", [](Word name) { nvtxRangeEnd(nvtxRangeStartA(name.c_str())); }},
        {"wide-mark", [](Word name) { nvtxMarkW(std::wstring(name.begin(), name.end()).c_str()); }},
        {"registered", registered_range},
#endif
    };
}

}  // namespace

int main(int count, char** arguments) {
    start();
    for (int index = 1; index < count; ++index) {
        const std::string word = arguments[index];
        const std::size_t colon = word.find(':');
        if (colon == std::string::npos) {
            launch(word);
        } else {
            actions().at(word.substr(0, colon))(word.substr(colon + 1));
        }
    }
}
