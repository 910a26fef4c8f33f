// What the names in an entry's expressions mean for one run of launches.
#pragma once

#include "replay/engine/memory.h"
#include "replay/engine/recorded.h"

namespace d4r::replay::engine {

class RunScope : public Scope {
public:
    RunScope(const Entry& entry, std::span<const RecordedLaunch> launches, RecordedCode& code, EngineMemory& memory,
             bool is_first_use)
        : entry_(entry), launches_(launches), code_(code), memory_(memory), is_first_use_(is_first_use) {}

    // Expressions now start from this dispatch's launch and see its weights. With null, they see the recording as it
    // is.
    void enter(const DispatchSpec* dispatch) { dispatch_ = dispatch; }
    const RecordedLaunch& current() const { return launches_[dispatch_ != nullptr ? dispatch_->launch - 1 : 0]; }
    RecordedCode& code() const { return code_; }

    Value answer(const Query& query) override;

    // The start of the file that stands for the pointer at this offset of the current launch, if one does.
    std::optional<Value> replaced_weights(std::int64_t argument);
    Value zeros(std::uint64_t size);

    // Of a value that is not null.
    const Resource& resource_of(const Value& place) const;
    const ImageObject& object_of(const Value& handle) const;
    // Throws Error for an address that has left its resource.
    std::uint64_t offset_of(const Value& address) const;

    // Those that the answers so far have named.
    const std::vector<EngineResource>& engine_resources() const { return used_; }

private:
    Value start_of(const EngineResource& buffer);
    Value named_buffer(const std::string& name);
    Value pointer_query(const RecordedLaunch& recorded, const Query& query);

    const Entry& entry_;
    std::span<const RecordedLaunch> launches_;
    RecordedCode& code_;
    EngineMemory& memory_;
    bool is_first_use_;
    const DispatchSpec* dispatch_ = nullptr;
    std::vector<EngineResource> used_;
    std::uint64_t nameless_buffers_ = 0;
};

}  // namespace d4r::replay::engine
