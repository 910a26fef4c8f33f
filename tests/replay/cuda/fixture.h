// A cuda back end over one of the drivers, with a host copy of each resource that only the back end's calls update.
#pragma once

#include <gmock/gmock.h>

#include <map>

#include "formats/files.h"
#include "replay/cuda/backend.h"
#include "tests/support/paths.h"

namespace d4r::test {

constexpr std::uint64_t recorded_base = 0x3200'0000'0000;
constexpr ModuleId test_module{1};

// The parameter is "cpu", "zluda" or "system".
class CudaBackendFixture : public testing::TestWithParam<std::string> {
protected:
    void SetUp() override {
        if (GetParam() == "system" && !std::filesystem::exists("/dev/nvidiactl")) {
            GTEST_SKIP() << "no NVIDIA GPU";
        }
        const char* folder = GetParam() == "zluda" ? "tests/lib/zluda" : "lib/d4r/cpu";
        options.driver = GetParam() == "system" ? "system" : build_path(folder).string();
    }

    ResourceId expect(Resource resource) {
        resource.id = ResourceId{options.expected_resources.size() + 1};
        options.expected_resources.push_back(resource);
        return resource.id;
    }
    ResourceId expect_buffer(std::uint64_t address, std::uint64_t size) {
        return expect({.size = size, .address = DeviceAddress{address}});
    }
    ResourceId expect_array(const ImageShape& shape) {
        return expect({.kind = ResourceKind::array, .size = shape.byte_size(), .shape = shape});
    }

    static Bytes test_ptx() { return read_file(source_path("tests/replay/cuda/kernels.ptx")); }

    // Makes the back end, with the module and all expected resources.
    void start() {
        backend = replay::make_cuda_backend(options);
        backend->load_module({.id = test_module, .image = test_ptx()});
        for (const Resource& resource : options.expected_resources) {
            create(resource);
        }
    }

    void create(const Resource& resource) {
        addresses[resource.id] = raw(backend->create_resource(resource));
        contents[resource.id] = Bytes(resource.size);
    }

    template <typename Value>
    void write(ResourceId resource, std::uint64_t offset, Value value) {
        write_at(contents[resource], offset, value);
        upload(resource, {offset / chunk_bytes});
    }

    void upload(ResourceId resource, const std::vector<std::uint64_t>& chunks) {
        backend->upload(resource, chunks, [&](std::span<const replay::ChunkSlot> slots) {
            for (const replay::ChunkSlot& slot : slots) {
                const ByteView bytes = chunk_of(ByteView(contents[resource]), slot.index);
                ASSERT_EQ(slot.bytes.size(), bytes.size());
                std::memcpy(slot.bytes.data(), bytes.data(), bytes.size());
            }
        });
    }

    // Returns the chunks that were handed over.
    std::vector<std::uint64_t> download(ResourceId resource) {
        std::vector<std::uint64_t> indices;
        backend->download_changes(resource, [&](std::span<const replay::ChunkView> views) {
            for (const replay::ChunkView& view : views) {
                indices.push_back(view.index);
                const MutableByteView bytes =
                    slice(std::span(contents[resource]), view.index * chunk_bytes, view.bytes.size());
                std::memcpy(bytes.data(), view.bytes.data(), bytes.size());
            }
        });
        return indices;
    }

    template <typename Value>
    Value result(ResourceId resource, std::uint64_t offset) {
        download(resource);
        return read_at<Value>(contents[resource], offset);
    }

    replay::Plan plan_of(const char* kernel, const std::vector<std::uint64_t>& arguments) {
        replay::Plan plan{.dispatches = {{.module = test_module,
                                          .kernel = kernel,
                                          .arguments = copy_of(std::as_bytes(std::span(arguments)))}},
                          .objects = objects};
        for (const auto& [id, bytes] : contents) {
            plan.resources.push_back(id);
        }
        return plan;
    }

    void run(const replay::Plan& plan) {
        backend->prepare(plan);
        backend->run(plan);
    }
    void run(const char* kernel, const std::vector<std::uint64_t>& arguments) { run(plan_of(kernel, arguments)); }

    // Empty if the plan ran.
    std::string refusal_of(const replay::Plan& plan) {
        try {
            run(plan);
        } catch (const replay::Refusal& refusal) {
            return refusal.what();
        }
        return {};
    }

    replay::BackendOptions options;
    std::unique_ptr<replay::Backend> backend;
    std::map<ResourceId, std::uint64_t> addresses;
    std::map<ResourceId, Bytes> contents;
    std::vector<ImageObject> objects;
};

}  // namespace d4r::test
