// libFuzzer's entry points: d4r_fuzz --target=NAME [--seeds=FOLDER] [libFuzzer's options] FOLDER...
#include <sched.h>
#include <sys/time.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "formats/chunks.h"
#include "formats/files.h"
#include "formats/process.h"
#include "tests/fuzz/mutation.h"

namespace d4r::fuzz {
namespace {

const Target* chosen_target = nullptr;

std::string option_value(std::span<char*> arguments, std::string_view prefix) {
    for (const std::string_view argument : arguments) {
        if (argument.starts_with(prefix)) {
            return std::string(argument.substr(prefix.size()));
        }
    }
    return "";
}

// Worker pools then start no threads, which would cost more than most inputs do.
void keep_to_one_processor() {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
}

// In processor time, unlike libFuzzer's -timeout, so that a loaded machine raises no alarm.
void set_deadline(int seconds) {
    const itimerval timer{{}, {seconds, 0}};
    setitimer(ITIMER_PROF, &timer, nullptr);
}

void start(std::span<char*> arguments) {
    const std::string name = option_value(arguments, "--target=");
    std::string names;
    for (const Target* target : {&archive_target, &ptx_target, &module_target, &code_object_target, &manifest_target,
                                 &recipe_target, &dumps_target, &files_target}) {
        chosen_target = target->name == name ? target : chosen_target;
        names += text(" {}", target->name);
    }
    if (chosen_target == nullptr) {
        std::fprintf(stderr, "d4r_fuzz: --target= takes one of:%s\n", names.c_str());
        std::exit(2);
    }
    keep_to_one_processor();
    std::signal(SIGPROF, [](int /*signal*/) { std::abort(); });
    const std::filesystem::path folder = option_value(arguments, "--seeds=");
    if (folder.empty()) {
        return;
    }
    const Inputs seeds = chosen_target->seeds();
    create_directories(folder);
    std::size_t accepted = 0;
    for (const std::string& seed : seeds) {
        write_file(folder / text("seed-{:016x}", checksum_of(bytes_of(seed), 0)), bytes_of(seed));
        attempt([&] {
            chosen_target->run(seed);
            ++accepted;
        });
    }
    std::fprintf(stderr, "d4r_fuzz: %zu of %zu seeds are accepted\n", accepted, seeds.size());
    require(accepted != 0, "some seed gets to the end of its target");
    if (chosen_target->vocabulary != nullptr) {
        learn_vocabulary(seeds);
        learn_vocabulary(chosen_target->vocabulary());
    }
}

}  // namespace

void require(bool holds, std::string_view promise) {
    if (!holds) {
        std::fprintf(stderr, "d4r_fuzz: broken promise: %s\n", std::string(promise).c_str());
        std::abort();
    }
}

std::filesystem::path fresh_folder() {
    static const ScratchFolder scratch;
    std::filesystem::path folder = scratch.path() / "input";
    remove_all(folder);
    create_directory(folder);
    return folder;
}

}  // namespace d4r::fuzz

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming,readability-non-const-parameter)
extern "C" {

// TinyEXR does not free all of an image that it refuses, after which the command ends anyway.
[[gnu::visibility("default")]] const char* __lsan_default_suppressions() {
    return "leak:tinyexr\nleak:EXR\n";
}

[[gnu::visibility("default")]] int LLVMFuzzerInitialize(int* count, char*** arguments) {
    d4r::fuzz::start({*arguments, static_cast<std::size_t>(*count)});
    return 0;
}

int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
    d4r::fuzz::set_deadline(5);
    d4r::fuzz::attempt([&] { d4r::fuzz::chosen_target->run({data, size}); });
    d4r::fuzz::set_deadline(0);
    return 0;
}

[[gnu::visibility("default")]] std::size_t LLVMFuzzerCustomMutator(char* data, std::size_t size, std::size_t room,
                                                                   unsigned seed) {
    d4r::fuzz::Random random(seed);
    std::string input(data, size);
    d4r::fuzz::chosen_target->mutate(input, random);
    return input.copy(data, room);
}
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming,readability-non-const-parameter)
