// Loading, linking and launching: what a program says of itself, what it refuses, and what a run leaves alone.
#include <cfenv>

#include "formats/files.h"
#include "replay/cpu/observer.h"
#include "tests/replay/cpu/harness.h"
#include "tests/support/paths.h"

namespace d4r::cpu::test {
namespace {

using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

std::string library_ptx() {
    return std::string(characters_of(read_file(d4r::test::source_path("tests/replay/cpu/kernels/library.ptx"))));
}

TEST(Program, DescribesItsKernels) {
    const Program program({text("{}{}", module_header, R"(.shared .b8 unused[64]; .shared .align 8 .b8 common[24];
.func helper() { st.shared.b8 [common], 1; ret; }
.entry first(.param .u8 flag, .param .align 16 .b8 block[20]) .maxntid 64, 2, 1 { call helper; ret; }
.entry second() { ret; })")});
    ASSERT_EQ(program.kernels().size(), 2);
    const KernelInfo& first = *program.find_kernel("first");
    EXPECT_THAT(first.parameters, ElementsAre(Parameter{0, 1}, Parameter{16, 20}));
    EXPECT_EQ(first.static_shared_bytes, 24);
    EXPECT_EQ(first.max_threads, 128);
    EXPECT_EQ(program.find_kernel("second")->static_shared_bytes, 0);
    EXPECT_EQ(program.find_kernel("helper"), nullptr);
}

TEST(Program, RefusesOneKernelByNameAndLineAndRunsTheOthers) {
    Machine machine({kernel_with("st.u32 [%own], 5;") + "\n.entry modern() {\nwgmma.fence.sync.aligned;\n}"});
    EXPECT_THAT(error_of([&] { machine.program.prepare("modern"); }), AllOf(HasSubstr("line 13"), HasSubstr("wgmma")));
    const std::uint64_t data = machine.add_buffer({0});
    machine.run("test", {}, {data});
    EXPECT_THAT(machine.read(data), ElementsAre(5));
}

TEST(Program, ABlockOfOneThreadStandsForTheRequiredOne) {
    Machine machine({kernel_with("") + R"(.entry fixed(.param .u64 counter) .reqntid 32, 2 {
        .reg .b64 %at; ld.param.u64 %at, [counter]; red.global.add.u32 [%at], 1; ret; })"});
    const std::uint64_t counter = machine.add_buffer({0});
    machine.run("fixed", {}, {counter});
    EXPECT_THAT(machine.read(counter), ElementsAre(64));
}

TEST(Program, RefusesLaunchesThatTheKernelCannotTake) {
    const Machine machine({kernel_with("") + ".entry fixed() .reqntid 8, 4 { ret; }"});
    const auto refusal = [&](const char* kernel, const LaunchShape& shape,
                             const std::vector<std::uint64_t>& arguments) {
        return error_of([&] { machine.run(kernel, shape, arguments); });
    };
    EXPECT_THAT(refusal("absent", {}, {}), HasSubstr("no kernel named absent"));
    EXPECT_THAT(refusal("test", {}, {}), HasSubstr("takes 8 bytes of arguments"));
    EXPECT_THAT(refusal("test", {{0}, {1}}, {0}), HasSubstr("a grid of 0x1x1"));
    EXPECT_THAT(refusal("test", {{1}, {33, 32}}, {0}), HasSubstr("blocks of 33x32x1"));
    EXPECT_THAT(refusal("test", {{1}, {1}, UINT32_MAX}, {0}), HasSubstr("shared memory"));
    EXPECT_THAT(refusal("fixed", {{1}, {32}}, {}), HasSubstr("needs blocks of 8x4x1"));
}

TEST(Program, RefusesAbsurdMemory) {
    for (const char* variable : {".shared .b8 big[4000000000];", ".local .b8 big[4000000000];"}) {
        EXPECT_THAT(
            error_of([&] { result_of(kernel_with(text("{} mov.u64 %x0, big; st.u64 [%data], %x0;", variable)), {}); }),
            HasSubstr("line "));
    }
}

TEST(Program, LinksFunctionsAndVariablesAcrossModules) {
    Machine machine({kernel_with("call (%r1), scaled, (%thread); ld.global.u32 %r2, [own]; ld.global.u32 %r3, [bias];"
                                 "add.u32 %r1, %r1, %r2; add.u32 %r1, %r1, %r3; st.u32 [%own], %r1;",
                                 ".extern .func (.reg .b32 out) scaled(.reg .b32 in); .weak .global .u32 bias = 9;"
                                 ".global .u32 own = 100;"),
                     text("{}{}", module_header, R"(.global .u32 own = 7; .visible .global .u32 bias = 2000;
.visible .func (.reg .b32 out) scaled(.reg .b32 in) { ld.global.u32 out, [own]; mul.lo.u32 out, out, in; ret; })")});
    EXPECT_EQ(machine.program.globals().size(), 3);
    const std::uint64_t data = machine.add_buffer(Words(3));
    machine.run("test", {{1}, {3}}, {data});
    EXPECT_THAT(machine.read(data), ElementsAre(2100, 2107, 2114));
}

TEST(Program, NamesWhatDoesNotLink) {
    const std::string defines = text("{}.visible .func twice() {{ ret; }}", module_header);
    EXPECT_THAT(error_of([&] { Program({defines, defines}); }), HasSubstr("twice is defined in two"));
    EXPECT_THAT(error_of([] { result_of(kernel_with("call missing;", ".extern .func missing();"), {}); }),
                HasSubstr("missing is declared but not defined"));
    const Program unplaced({kernel_with("st.global.u32 [counter], 1;", ".global .u32 counter;")});
    EXPECT_THAT(error_of([&] { unplaced.run("test", {}, Bytes(8), {}); }),
                HasSubstr("counter has been given no memory"));
}

TEST(Program, ReadsConstantsThroughNarrowPointers) {
    EXPECT_THAT(result_of(kernel_with("mov.u32 %r1, table; mad.lo.u32 %r1, %thread, 4, %r1; ld.const.u32 %r2, [%r1];"
                                      "st.u32 [%own], %r2;",
                                      ".const .u32 table[3] = {4, 5, 6};"),
                          {{1}, {3}}),
                ElementsAre(4, 5, 6));
}

TEST(Program, NoBlockSeesWhatAnotherLeftBehind) {
    const std::string module = kernel_with(R"(.shared .u32 word; .local .u32 frame;
ld.shared.u32 %r1, [word]; ld.local.u32 %r2, [frame]; add.u32 %r1, %r1, %r2; add.u32 %r3, %r3, %r1;
st.u32 [%own], %r3; add.u32 %r3, %r3, 1; st.shared.u32 [word], %r3; st.local.u32 [frame], %r3;)");
    for (const unsigned threads : {1, 3}) {
        EXPECT_THAT(result_of(module, {{50}, {1}}, {.threads = threads}), Each(0));
    }
}

TEST(Program, KeepsItsArithmeticApartFromTheCallers) {
    const std::string module = kernel_with(R"(add.u32 %r1, %block, 1; add.rn.f32 %r1, %r1, %r1;
or.b32 %r2, %thread, 0x3f800000; add.rn.f32 %r2, %r2, 0f30000000; add.u32 %r1, %r1, %r2; st.u32 [%own], %r1;)");
    std::fenv_t saved;
    std::fegetenv(&saved);
    std::fesetround(FE_UPWARD);
#ifdef __SSE2__
    constexpr unsigned flush_bits = 0x8040;
    _mm_setcsr(_mm_getcsr() | flush_bits);
#endif
    const Words results = result_of(module, {{2}, {1}}, {.threads = 2});
    EXPECT_EQ(std::fegetround(), FE_UPWARD);
#ifdef __SSE2__
    EXPECT_EQ(_mm_getcsr() & flush_bits, flush_bits);
#endif
    std::fesetenv(&saved);
    EXPECT_THAT(results, ElementsAre(0x3f800002, 0x3f800004));
}

TEST(Program, RunsOnlyTheChosenBlocks) {
    const std::string module = kernel_with("st.u32 [%own], %block;");
    EXPECT_THAT(result_of(module, {{5}, {1}}, {.only_blocks = {{3, 0, 0}, {1, 0, 0}}}), ElementsAre(0, 1, 0, 3, 0));
    EXPECT_THAT(error_of([&] {
                    result_of(module, {{5}, {1}}, {.only_blocks = {{5, 0, 0}}});
                }),
                HasSubstr("outside the grid"));
}

TEST(Program, ShowsAnObserverEachInstructionWithItsRegisters) {
    struct Recorder : Observer {
        void before(const Execution& execution) override { note("before", execution); }
        void after(const Execution& execution) override { note("after", execution); }
        void note(const char* when, const Execution& execution) {
            if (execution.instruction.line == 11) {
                const ptx::RegisterIndex written = execution.instruction.operands[0].index;
                events.push_back(text("{} {} {:#b} {}={}", when, execution.instruction.mnemonic, execution.lanes,
                                      execution.function.registers[written].name, execution.value(written, 2)));
            }
        }
        std::vector<std::string> events;
    } recorder;
    const std::string module = kernel_with(R"(mov.u32 %r1, 40; setp.gt.u32 %p0, %thread, 0;
@%p0 add.u32 %r1, %r1, %thread; shfl.sync.idx.b32 %r1, %r1, 1, 31, 7; @%p0 not.pred %p0, %p0;
st.u32 [%own], %r1;)");
    EXPECT_THAT(result_of(module, {{1}, {3}}, {.observer = &recorder}), Each(41));
    EXPECT_THAT(recorder.events,
                ElementsAre("before add.u32 0b110 %r1=40", "after add.u32 0b110 %r1=42",
                            "before shfl.sync.idx.b32 0b111 %r1=42", "after shfl.sync.idx.b32 0b111 %r1=41",
                            "before not.pred 0b110 %p0=1", "after not.pred 0b110 %p0=0"));
}

TEST(Library, ACooperativeGridSynchronises) {
    constexpr std::uint32_t count = 40 * 64;
    Words expected(count, 1);
    for (int round = 0; round < 3; ++round) {
        const Words before = expected;
        for (std::uint32_t index = 0; index < count; ++index) {
            expected[index] = before[count - 1 - index] * 3 + index;
        }
    }
    for (const unsigned threads : {1, 3}) {
        Machine machine({library_ptx()});
        const std::uint64_t values = machine.add_buffer(Words(count, 1));
        machine.run("mirror_rounds", {{40}, {64}, 0, true}, {values, 3}, {.threads = threads});
        EXPECT_EQ(machine.read(values), expected);
        fault_of(KernelFault::Kind::trap, [&] { machine.run("mirror_rounds", {{40}, {64}}, {values, 3}); });
    }
}

TEST(Library, PrintsInBlockOrder) {
    Machine machine({library_ptx()});
    const std::uint64_t returned = machine.add_buffer({0});
    std::string printed;
    machine.run("report", {{2}, {2}}, {returned},
                {.threads = 2, .print = [&](std::string_view part) { printed += part; }});
    EXPECT_EQ(printed,
              "0.0  0.00|ab  |1234567890 z % -7\n0.1  0.00|ab  |1234567890 z % -7\n"
              "1.0  1.50|ab  |1234567890 z % -7\n1.1  1.50|ab  |1234567890 z % -7\n");
    EXPECT_THAT(machine.read(returned), ElementsAre(8));
}

TEST(Library, AFormatCannotReachTheHost) {
    const auto printed_by = [](std::string_view format, std::string_view arguments) {
        std::string characters;
        for (const char character : format) {
            characters += text("{}, ", static_cast<int>(character));
        }
        std::string printed;
        result_of(kernel_with(
                      text("st.u32 [%own], 8; cvta.global.u64 %x0, format; call (%r1), vprintf, (%x0, {});", arguments),
                      text(".global .b8 format[] = {{{}0}};"
                           ".extern .func (.param .b32 r) vprintf(.param .b64 a, .param .b64 b);",
                           characters)),
                  {{1}, {1}}, {.print = [&](std::string_view part) { printed += part; }});
        return printed;
    };
    EXPECT_EQ(printed_by("%n %1$d %", "%data"), "%n %1$d %");
    EXPECT_EQ(printed_by("%99999999999d", "%data").size(), 4096);
    fault_of(KernelFault::Kind::illegal_address, [&] { printed_by("%d %d", "%data"); });
    fault_of(KernelFault::Kind::illegal_address, [&] { printed_by("%s", "%x0"); });
}

TEST(Library, AFailedAssertionIsAFault) {
    const Machine machine({library_ptx()});
    machine.run("insist", {{4}, {32}}, {128});
    EXPECT_THAT(fault_of(KernelFault::Kind::assertion,
                         [&] {
                             machine.run("insist", {{4}, {32}}, {70});
                         }),
                AllOf(HasSubstr("block (2, 0, 0), thread (6, 0, 0)"), HasSubstr("library.cu:"), HasSubstr("< limit")));
}

TEST(Library, ObjectsOnTheHeapOutliveALaunch) {
    Machine machine({library_ptx()});
    const std::uint64_t shapes = machine.add_buffer(Words(10));
    const std::uint64_t areas = machine.add_buffer(Words(5));
    machine.run("make_shapes", {{1}, {5}}, {shapes});
    const Words first_addresses = machine.read(shapes);
    machine.run("measure_shapes", {{1}, {5}}, {shapes, areas});
    EXPECT_THAT(machine.read(areas), ElementsAre(0, 2, 4, 9, 8));
    machine.run("make_shapes", {{1}, {5}}, {shapes});
    EXPECT_EQ(machine.read(shapes), first_addresses);
    const std::string wild_free = kernel_with("call free, (%data);", ".extern .func free(.param .b64 address);");
    EXPECT_THAT(fault_of(KernelFault::Kind::illegal_address, [&] { result_of(wild_free, {}); }),
                HasSubstr("not a live result of malloc"));
}

}  // namespace
}  // namespace d4r::cpu::test
