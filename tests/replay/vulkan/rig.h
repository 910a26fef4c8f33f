// Runs shaders on the vulkan back end, as the replay would. A test is declared once, for lavapipe and for a GPU.
#pragma once

#include <gmock/gmock.h>

#include <map>

#include "replay/backend.h"
#include "tests/support/paths.h"
#include "tests/support/recording.h"

namespace d4r::replay::vulkan {

using test::bytes_from;
using testing::ElementsAre;
using testing::HasSubstr;
using Words = std::vector<std::uint32_t>;
using Floats = std::vector<float>;

// The options for lavapipe, after asking for the validation layers and their checks of synchronisation.
BackendOptions lavapipe_options();

// The message of the Exception that `work` throws, or a note that it threw none.
template <typename Exception, typename Work>
std::string message_of(Work work) {
    try {
        work();
    } catch (const Exception& error) {
        return error.what();
    }
    return "nothing was thrown";
}

Binding buffer_at(std::uint32_t index, ResourceId resource, std::uint64_t offset = 0, std::uint64_t size = 0);

class Rig {
public:
    explicit Rig(std::unique_ptr<Backend> made) : backend(std::move(made)) {}
    // Nothing where there is no GPU.
    static std::unique_ptr<Rig> on_gpu();
    static std::unique_ptr<Rig> on_lavapipe();

    ResourceId buffer(const Bytes& contents);
    ResourceId array(const ImageShape& shape, const Bytes& contents = {});
    std::uint64_t address(ResourceId resource) const { return raw(resources_.at(resource).address); }
    void overwrite(ResourceId resource, const Bytes& contents);
    // Makes an object over a resource, and a binding of it. An empty shape stands for the array's own.
    Binding object_at(std::uint32_t index, ResourceId resource, ImageDescription description, std::uint64_t offset = 0);
    Binding texture_at(std::uint32_t index, ResourceId resource, const Sampler& sampler = {});
    Binding surface_at(std::uint32_t index, ResourceId resource);

    // The source is given a #version line, the common extensions and, unless it has one, a workgroup of one.
    Bytes compile(const std::string& source) const;
    Dispatch dispatch_of(const Bytes& spirv, std::vector<Binding> bindings);
    Dispatch dispatch(const std::string& source, std::vector<Binding> bindings);
    // With every resource and object that has been made.
    Plan plan(std::vector<Dispatch> dispatches) const;
    PlanOutcome run(std::vector<Dispatch> dispatches);
    std::string refusal_of(const Dispatch& dispatch);

    // The chunks that the back end hands over now.
    std::vector<std::uint64_t> changes(ResourceId resource);
    // What was uploaded, with every change that has been handed over.
    template <typename Value = std::uint32_t>
    std::vector<Value> contents(ResourceId resource) {
        changes(resource);
        const Bytes& bytes = contents_.at(resource);
        std::vector<Value> values(bytes.size() / sizeof(Value));
        std::memcpy(values.data(), bytes.data(), values.size() * sizeof(Value));
        return values;
    }

    std::unique_ptr<Backend> backend;

private:
    ResourceId add(Resource resource, const Bytes& contents);

    test::ScratchFolder folder_;
    std::map<ResourceId, Resource> resources_;
    std::map<ResourceId, Bytes> contents_;
    std::vector<ImageObject> objects_;
    std::uint64_t modules_ = 0;
};

}  // namespace d4r::replay::vulkan

#define VULKAN_TEST(Name)                             \
    void run_##Name(Rig& rig);                        \
    TEST(Vulkan, Name) {                              \
        run_##Name(*Rig::on_lavapipe());              \
    }                                                 \
    TEST(GpuVulkan, Name) {                           \
        const auto rig = Rig::on_gpu();               \
        if (!rig) {                                   \
            GTEST_SKIP() << "there is no Vulkan GPU"; \
        }                                             \
        run_##Name(*rig);                             \
    }                                                 \
    void run_##Name(Rig& rig)
