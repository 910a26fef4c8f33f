// Scenarios whose resources span many chunks, and change in ways that a weak hash would miss.
#include <algorithm>
#include <cstring>
#include <functional>

#include "tests/capture/programs/scenario.h"

namespace program {
namespace {

constexpr std::size_t chunk = 64 << 10;
constexpr std::size_t chunk_words = chunk / sizeof(std::uint32_t);
using WordList = std::vector<std::uint32_t>;

CUdeviceptr upload_words(const WordList& values) {
    return upload(values.data(), values.size() * sizeof(std::uint32_t));
}

// Before each launch but the first and the last, the host makes one small edit to two buffers.
void subtle_changes() {
    start();
    CUfunction ignore = load_kernel("ignore");
    constexpr std::uint32_t sign = 1U << 31;
    constexpr std::ptrdiff_t row = 2048;  // as far apart as the words of one thread of the scan
    const std::vector<std::function<void(WordList&)>> edits{
        [](WordList&) {},
        [](WordList& values) { values[3] ^= sign; },
        [](WordList& values) { values[3] ^= sign; },
        [](WordList& values) { values[1] ^= sign, values[5] ^= sign; },
        [](WordList& values) { std::for_each(values.begin(), values.begin() + row, [](auto& word) { word ^= sign; }); },
        [](WordList& values) { std::swap(values[chunk_words], values[chunk_words + 1]); },
        [](WordList& values) { std::swap(values[8], values[8 + row]); },
        [](WordList& values) { std::swap_ranges(values.begin(), values.begin() + 4, values.begin() + 4); },
        [](WordList& values) { std::swap_ranges(values.begin(), values.begin() + row, values.begin() + row); },
        [](WordList& values) { std::rotate(values.begin(), values.begin() + 320, values.begin() + chunk_words); },
        [](WordList& values) { std::swap_ranges(&values[0], &values[chunk_words], &values[chunk_words]); },
        [](WordList& values) { values.back() ^= sign; },
        [](WordList&) {},
    };
    // One ends with a short chunk that the scan kernel takes, and the other with one that it cannot.
    std::array contents{words(7, 20 * chunk_words + 12), words(9, 2 * chunk_words + 3)};
    const std::array addresses{upload_words(contents[0]), upload_words(contents[1])};
    for (const auto& edit : edits) {
        for (std::size_t index = 0; index < contents.size(); ++index) {
            edit(contents[index]);
            CHECK(cuMemcpyHtoD(addresses[index], contents[index].data(), contents[index].size() * 4));
        }
        launch(ignore, {1, 1}, nullptr, addresses[0], addresses[1]);
    }
    print_buffer(addresses[0]);
}

// A large buffer points to twenty small ones, across every border between its chunks, and holds a surface's handle.
void large_table(bool is_managed) {
    start();
    CUfunction ignore = load_kernel("ignore");
    CUDA_ARRAY3D_DESCRIPTOR shape{301, 70, 0, CU_AD_FORMAT_UNSIGNED_INT32, 1, CUDA_ARRAY3D_SURFACE_LDST};
    CUDA_RESOURCE_DESC image{CU_RESOURCE_TYPE_ARRAY};
    CUsurfObject surface = 0;
    CHECK(cuArray3DCreate(&image.res.array.hArray, &shape));
    CHECK(cuSurfObjectCreate(&surface, &image));
    const WordList texels = words(5, 301 * 70);
    CUDA_MEMCPY2D copy{};
    copy.srcMemoryType = CU_MEMORYTYPE_HOST;
    copy.srcHost = texels.data();
    copy.dstMemoryType = CU_MEMORYTYPE_ARRAY;
    copy.dstArray = image.res.array.hArray;
    copy.srcPitch = copy.WidthInBytes = 301 * sizeof(std::uint32_t);
    copy.Height = 70;
    CHECK(cuMemcpy2D(&copy));

    WordList table(20 * chunk_words + 3, 0x55555555);
    for (std::uint32_t border = 1; border <= 20; ++border) {
        const CUdeviceptr target = buffer(border) + border;
        std::memcpy(&table[border * chunk_words - 1], &target, sizeof target);
    }
    buffer(99);
    std::memcpy(&table[3 * chunk_words + 10], &surface, sizeof surface);
    CUdeviceptr address = 0;
    CHECK(is_managed ? cuMemAllocManaged(&address, table.size() * 4, CU_MEM_ATTACH_GLOBAL)
                     : cuMemAlloc(&address, table.size() * 4));
    CHECK(cuMemcpyHtoD(address, table.data(), table.size() * 4));
    launch(ignore, {1, 1}, nullptr, address, CUdeviceptr{0});
    launch(ignore, {1, 1}, nullptr, address, CUdeviceptr{0});
    CHECK(cuMemsetD8(address, 0, table.size() * 4));
    launch(ignore, {1, 1}, nullptr, address, CUdeviceptr{0});
    print_buffer(address);
}

// Arrays with surfaces, of each size of texel. Every launch finds one more byte changed in each.
void large_surfaces() {
    start();
    CUfunction ignore = load_kernel("ignore");
    for (const auto& [format, channels, texel_bytes] : {std::tuple{CU_AD_FORMAT_UNSIGNED_INT8, 1U, 1U},
                                                        {CU_AD_FORMAT_HALF, 1U, 2U},
                                                        {CU_AD_FORMAT_SIGNED_INT8, 4U, 4U},
                                                        {CU_AD_FORMAT_HALF, 4U, 8U},
                                                        {CU_AD_FORMAT_FLOAT, 4U, 16U}}) {
        constexpr std::size_t row_bytes = 83 * 16;
        // The largest is scanned in two pieces where pinned memory is short.
        const std::size_t rows = texel_bytes == 8 ? 411 : 61;
        CUDA_ARRAY3D_DESCRIPTOR shape{row_bytes / texel_bytes, rows, 0, format, channels, CUDA_ARRAY3D_SURFACE_LDST};
        CUDA_RESOURCE_DESC image{CU_RESOURCE_TYPE_ARRAY};
        CUsurfObject surface = 0;
        CHECK(cuArray3DCreate(&image.res.array.hArray, &shape));
        CHECK(cuSurfObjectCreate(&surface, &image));
        WordList texels = words(0x9e3779b1, rows * row_bytes / 4);
        for (const std::size_t changed : {std::size_t{0}, texels.size() - 1}) {
            texels[changed] ^= 0x80;
            const CUDA_MEMCPY2D copy{.srcMemoryType = CU_MEMORYTYPE_HOST,
                                     .srcHost = texels.data(),
                                     .srcPitch = row_bytes,
                                     .dstMemoryType = CU_MEMORYTYPE_ARRAY,
                                     .dstArray = image.res.array.hArray,
                                     .WidthInBytes = row_bytes,
                                     .Height = rows};
            CHECK(cuMemcpy2D(&copy));
            launch(ignore, {1, 1}, nullptr, surface, CUdeviceptr{0});
        }
    }
    CHECK(cuCtxSynchronize());
}

// A table leads to more large resources than one launch of the scan kernel takes: six each of buffers, managed buffers
// and arrays with no surface, in many sizes. Each buffer points to a small one of its own.
void many_large_resources() {
    start();
    CUfunction ignore = load_kernel("ignore");
    std::vector<std::uint64_t> table;
    std::vector<CUdeviceptr> large_buffers;
    for (std::uint32_t index = 0; index < 18; ++index) {
        if (index % 3 == 2) {
            CUarray array = filled_array({100 + 4 * index, 170 + 20 * (index % 5), 0, CU_AD_FORMAT_FLOAT, 1, 0}, 4);
            table.push_back(texture_over(storage_of(array), 0, CU_TR_ADDRESS_MODE_CLAMP));
            continue;
        }
        WordList contents = words(0x9e3779b1 + 2 * index, (2 + index % 4) * chunk_words + 4 * index);
        const CUdeviceptr target = buffer(index);
        std::memcpy(&contents[chunk_words + 2 * index], &target, sizeof target);
        CUdeviceptr& address = large_buffers.emplace_back();
        CHECK(index % 3 == 1 ? cuMemAllocManaged(&address, contents.size() * 4, CU_MEM_ATTACH_GLOBAL)
                             : cuMemAlloc(&address, contents.size() * 4));
        CHECK(cuMemcpyHtoD(address, contents.data(), contents.size() * 4));
        table.push_back(address);
    }
    const CUdeviceptr table_address = upload(table.data(), table.size() * sizeof table[0]);
    launch(ignore, {1, 1}, nullptr, table_address, CUdeviceptr{0});
    for (std::size_t index = 0; index < large_buffers.size(); index += 3) {
        CHECK(cuMemsetD8(large_buffers[index] + chunk, 1, chunk));
    }
    launch(ignore, {1, 1}, nullptr, table_address, CUdeviceptr{0});
    CHECK(cuCtxSynchronize());
}

// Six frames. Each computes from its input and a history, which the driver then copies from the output.
void frames_with_history() {
    start();
    CUfunction advance = load_kernel("advance");
    CUfunction scale = load_kernel("scale");
    constexpr unsigned count = 4 * chunk_words;
    const CUdeviceptr counter = buffer(1);
    const CUdeviceptr output = upload_words(WordList(count));
    const CUdeviceptr history = upload_words(words(3, count));
    const CUdeviceptr input = upload_words(WordList(count));
    for (std::uint32_t frame = 1; frame <= 6; ++frame) {
        CHECK(cuMemcpyHtoD(input, words(2 * frame + 11, count).data(), count * sizeof frame));
        launch(advance, every_word, nullptr, counter);
        std::array<CUdeviceptr, 3> addresses{output, input, history};
        std::array<void*, 4> arguments{&addresses[0], &frame, &addresses[1], &addresses[2]};
        CHECK(cuLaunchKernel(scale, count / 256, 1, 1, 256, 1, 1, 0, nullptr, arguments.data(), nullptr));
        CHECK(cuMemcpyDtoD(history, output, count * sizeof frame));
    }
    print_buffer(history, count * sizeof(std::uint32_t));
}

// The launch that is called second runs last, on a large buffer that other streams use before and after it.
void large_and_overtaken() {
    start();
    CUfunction advance = load_kernel("advance");
    std::array<CUstream, 2> streams{};
    for (CUstream& stream : streams) {
        CHECK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    }
    void* flag = nullptr;
    CHECK(cuMemHostAlloc(&flag, 4, CU_MEMHOSTALLOC_DEVICEMAP));
    *static_cast<volatile std::uint32_t*>(flag) = 0;
    const CUdeviceptr values = upload_words(words(1, 24 * chunk_words));
    launch(advance, every_word, streams[1], values);
    CHECK(cuStreamWaitValue32(streams[0], reinterpret_cast<CUdeviceptr>(flag), 1, CU_STREAM_WAIT_VALUE_GEQ));
    launch(advance, every_word, streams[0], values + chunk);
    launch(advance, every_word, streams[1], values + 2 * chunk);
    CHECK(cuStreamSynchronize(streams[1]));
    *static_cast<volatile std::uint32_t*>(flag) = 1;
    CHECK(cuCtxSynchronize());
    launch(advance, every_word, streams[1], values + 3 * chunk);
    launch(advance, every_word, streams[0], values + 4 * chunk);
    print_buffer(values, 24 * chunk);
}

}  // namespace

Scenarios change_scenarios() {
    return {{"subtle_changes", subtle_changes},
            {"large_surfaces", large_surfaces},
            {"large_table", [] { large_table(false); }},
            {"large_managed_table", [] { large_table(true); }},
            {"frames_with_history", frames_with_history},
            {"large_and_overtaken", large_and_overtaken},
            {"many_large_resources", many_large_resources}};
}

}  // namespace program
