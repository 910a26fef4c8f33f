// d4r-capture: runs a program and records its kernel launches.
#include "capture/launcher.h"
#include "commands/command_line.h"
#include "formats/archive/recognition.h"
#include "formats/overwriting.h"

int main(int argument_count, char** arguments) {
    using namespace d4r;
    CommandLine line("d4r-capture", "Runs a program and records every CUDA kernel launch into an archive.",
                     "Each option can also be set in the environment: --frame-start is D4R_CAPTURE_FRAME_START.\n"
                     "The exit status is the program's.\n\n"
                     "Examples:\n"
                     "  d4r-capture --driver cpu -- d4r-example --input 75x43    # with no GPU\n"
                     "  d4r-capture -o run.d4r --frame-start exposure --frames 3-5 -- ./game --windowed\n"
                     "  d4r-capture -o ~/game.d4r --trigger-file ~/record --trigger-frames 60 -- %command%");
    capture::Options options = capture::Options::from_environment();
    std::vector<std::string> program;
    Command command = line.command();
    command.option("-o,--output", "FILE", options.output,
                   "The archive (default: run.d4r). Further processes that launch write run.2.d4r and so on");
    command.option(
        "--driver", "system|cpu|PATH", options.driver,
        "The driver to run on: the program's own (default), the software driver, or a libcuda such as ZLUDA");
    command.section("Frames");
    command.option("--frame-start", "KERNEL", options.frame_start,
                   "The kernel that begins each frame: its whole name, or a regular expression for that");
    command.option("--frame-range", "NAME", options.frame_range,
                   "Or the NVTX range or mark that begins each frame, named in the same way");
    command.option(
        "--frames-by", "repetition|present|none", options.frames_by,
        "Or frames are found where the launches repeat (default), end at each present, or are not told apart");
    command.section("What to record");
    command.option("--trigger-signal", "SIGNAL", options.trigger_signal,
                   "Record each time that d4r-capture gets this signal: USR1, USR2, HUP or RTMIN+N");
    command.option("--trigger-file", "FILE", options.trigger_file,
                   "Record each time that this file appears or is touched; an empty one is then removed");
    command.option("--trigger-frames", "N", options.trigger_frames, "Frames to record for each trigger (default: 8)");
    command.option("--trigger-limit", "N", options.trigger_limit, "Stop listening after this many triggers");
    command.option("--frames", "LIST", options.frames, "Record only these frames, such as 3-5,8");
    command.option("--kernel", "REGEX", options.kernel, "Record only kernels with a match anywhere in their name");
    command.option("--max-reach", "SIZE", options.max_reach,
                   "The most memory to record for one launch (default: 4GB); a launch that reaches more is marked");
    bool keeps_presented = false;
    command.flag("--keep-presented", keeps_presented,
                 "Keep the image that the program presents through Vulkan with each recorded frame");
    command.section("Lean archives");
    bool is_lean = false;
    command.flag("--lean", is_lean,
                 "Store digests in place of what the recorded launches produce; replay regenerates it");
    command.option("--lean-keep", "LIST", options.lean_keep,
                   "Outputs to store all the same: no-ptx,atomics,driver (default), some of those, or none");
    command.option("--full-state-every", "FRAMES", options.full_state_every,
                   "How often a lean archive stores everything, which is where a replay can start (default: 30)");
    command.section("Cost");
    command.option("--scan", "auto|device|host", options.scan,
                   "Where changed chunks are found (default: on the device, unless that is the software driver)");
    command.option("--instrument", "auto|always", options.instrument,
                   "Which Vulkan command buffers get snapshots (default: those that may run in a selected frame)");
    command.option("--host-memory", "SIZE", options.host_memory,
                   "Pinned memory for chunks on their way to the disk (default: 256MiB)");
    command.option("--device-memory", "SIZE", options.device_memory,
                   "The most device memory for finding changed chunks (default: 256MiB)");
    command.option("--workers", "N", options.workers,
                   "Threads that compress (default: three for four processors, up to 16)");
    bool reports_timings = false;
    command.flag("--timings", reports_timings, "Say at the end where the recording's time went");
    command.positionals("PROGRAM", program, "The program and its arguments, after --");
    return line.run(argument_count, arguments, [&] {
        options.keep_presented = keeps_presented ? "1" : options.keep_presented;
        options.lean = is_lean ? "1" : options.lean;
        options.timings = reports_timings ? "1" : options.timings;
        // An archive among the program's words is one that it is told to watch, or that an earlier run left.
        for (const std::string& word : program) {
            protect_input(is_archive(word) ? "" : word, "a file of the program");
        }
        protect_input(options.driver.find('/') != std::string::npos ? options.driver : "", "the driver");
        refuse_to_overwrite("-o", options.output);
        return capture::run_captured(options, program);
    });
}
