// A hip back end on one platform, with a host copy of each resource that only the back end's calls update.
#pragma once

#include <dlfcn.h>

#include <map>
#include <numeric>

#include "replay/hip/backend.h"
#include "tests/replay/hip/kernels/trace.h"
#include "tests/replay/hip/mock/mock.h"
#include "tests/replay/hip/tools.h"

namespace d4r::test {

class HipFixture : public testing::Test {
protected:
    // "amd" is the mock, and "nvidia" a GPU.
    void start_on(const std::string& platform) {
        D4R_SKIP_IF(platform == "amd" ? missing_mock() : missing_nvidia_platform());
        if (platform == "amd") {
            // The loader takes a library that is already there for one of the same soname.
            void* library = dlopen(build_path("tests/lib/hip/libamdhip64.so").c_str(), RTLD_NOW);
            ASSERT_NE(library, nullptr) << dlerror();
            mock = reinterpret_cast<decltype(&d4r_mock_hip)>(dlsym(library, "d4r_mock_hip"))();
        }
        platform_.emplace("HIP_PLATFORM", platform);
        options.cache_folder = build_path("tests/hip-cache");
        backend = replay::make_hip_backend(options);
    }

    void TearDown() override {
        backend.reset();
        if (mock != nullptr) {
            EXPECT_EQ(mock->live_objects, 0U);
            *mock = {};
        }
    }

    std::string target() const { return backend->capabilities().target; }

    ModuleId load(const Bytes& image) {
        const ModuleId id{++last_id_};
        backend->load_module({.id = id, .image = image});
        return id;
    }

    ResourceId add(Resource resource) {
        resource.id = ResourceId{++last_id_};
        if (resource.kind != ResourceKind::array) {
            resource.address = resource.address + (0x7000'0000'0000 + (last_id_ << 32));
        }
        backend->create_resource(resource);
        resources[resource.id] = resource;
        contents[resource.id] = Bytes(resource.size);
        return resource.id;
    }

    void remove(ResourceId id) {
        backend->destroy_resource(id);
        resources.erase(id);
    }

    void write(ResourceId id, ByteView bytes) {
        std::copy(bytes.begin(), bytes.end(), contents[id].begin());
        std::vector<std::uint64_t> chunks(chunk_count(bytes.size()));
        std::iota(chunks.begin(), chunks.end(), 0);
        backend->upload(id, chunks, [&](std::span<const replay::ChunkSlot> slots) {
            for (const auto& [index, slot] : slots) {
                std::memcpy(slot.data(), contents[id].data() + index * chunk_bytes, slot.size());
            }
        });
    }

    void write_word(ResourceId id, std::uint32_t word) { write(id, std::as_bytes(std::span(&word, 1))); }

    // Brings the host's copy up to date, and returns the chunks that were handed over.
    std::vector<std::uint64_t> download(ResourceId id) {
        std::vector<std::uint64_t> chunks;
        backend->download_changes(id, [&](std::span<const replay::ChunkView> views) {
            for (const auto& [index, bytes] : views) {
                std::memcpy(contents[id].data() + index * chunk_bytes, bytes.data(), bytes.size());
                chunks.push_back(index);
            }
        });
        return chunks;
    }

    std::uint32_t word_in(ResourceId id, std::uint64_t offset = 0) {
        download(id);
        return read_at<std::uint32_t>(contents[id], offset);
    }

    template <typename Pointee>
    Pointee* pointer_to(ResourceId id, std::uint64_t offset = 0) const {
        return id == ResourceId{} ? nullptr : reinterpret_cast<Pointee*>(raw(resources.at(id).address) + offset);
    }

    // A plan that reaches every resource.
    template <typename Arguments>
    replay::Plan plan_for(ModuleId module, const std::string& kernel, const LaunchShape& shape,
                          const Arguments& arguments, const std::vector<replay::Site>& sites) const {
        replay::Plan plan{.dispatches = {{.module = module,
                                          .kernel = kernel,
                                          .shape = shape,
                                          .arguments = copy_of(std::as_bytes(std::span(&arguments, 1))),
                                          .native = replay::NativeSettings{.sites = sites}}}};
        for (const auto& [id, resource] : resources) {
            plan.resources.push_back(id);
        }
        return plan;
    }

    replay::PlanOutcome run(const replay::Plan& plan) {
        backend->prepare(plan);
        return backend->run(plan);
    }

    std::string refusal_of(const replay::Plan& plan) {
        return message_of<replay::Refusal>([&] { run(plan); });
    }

    replay::BackendOptions options;
    std::unique_ptr<replay::Backend> backend;
    MockHip* mock = nullptr;
    std::map<ResourceId, Resource> resources;
    std::map<ResourceId, Bytes> contents;

private:
    std::optional<ScopedVariable> platform_;
    std::uint64_t last_id_ = 0;
};

template <typename Fixture>
class OnEachPlatform : public Fixture, public testing::WithParamInterface<std::string> {
protected:
    void SetUp() override { this->start_on(GetParam()); }
};

template <typename Fixture>
class OnMock : public Fixture {
protected:
    void SetUp() override { this->start_on("amd"); }
};

#define D4R_ON_EACH_PLATFORM(suite)                                \
    INSTANTIATE_TEST_SUITE_P(Mock, suite, testing::Values("amd")); \
    INSTANTIATE_TEST_SUITE_P(Gpu, suite, testing::Values("nvidia"))

}  // namespace d4r::test
