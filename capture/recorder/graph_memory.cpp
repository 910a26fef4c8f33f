// Hands out, follows and reuses the blocks that stand for allocation nodes.
#include "capture/recorder/graph_memory.h"

namespace d4r::capture {
namespace {

// A block ends with its context.
bool is_alive(const Session& session, const GraphBlock& block) {
    return session.resources.buffer_at(block.buffer->record.address) == block.buffer;
}

bool is_spare(const Session& session, const GraphBlockPointer& block) {
    return block.use_count() == 1 && !block->is_allocated && is_alive(session, *block) &&
           (block->last_use == nullptr || D4R_CALL(session.driver, cuEventQuery, block->last_use) == CUDA_SUCCESS);
}

}  // namespace

GraphBlockPointer GraphMemory::find_reusable(const Session& session, Graph& graph, CUstream stream,
                                             std::uint64_t size) {
    const auto suits = [size, context = session.current_context()](const GraphBlockPointer& block) {
        const std::uint64_t room = block->buffer->record.size;
        return room >= size && room / 2 <= size && block->buffer->context == context;
    };
    for (auto freed = graph.freed_in_capture.begin(); freed != graph.freed_in_capture.end(); ++freed) {
        if (freed->first == stream && suits(freed->second)) {
            GraphBlockPointer block = freed->second;
            graph.freed_in_capture.erase(freed);
            return block;
        }
    }
    for (const auto& [address, block] : blocks_) {
        if (suits(block) && is_spare(session, block)) {
            return block;
        }
    }
    return nullptr;
}

CUdeviceptr GraphMemory::allocate(Session& session, CUgraph graph, CUstream stream, std::uint64_t size) {
    GraphBlockPointer block = find_reusable(session, graphs_[graph], stream, size);
    if (!block) {
        CUdeviceptr address = 0;
        D4R_CHECK(session.driver, cuMemAlloc_v2, &address, size);
        block = blocks_[address] = std::make_shared<GraphBlock>();
        block->buffer = session.resources.add_buffer(
            {.record = {.size = size, .address = DeviceAddress{address}}, .context = session.current_context()});
    }
    graphs_[graph].blocks[block] = true;
    return raw(block->buffer->record.address);
}

GraphBlockPointer GraphMemory::find(const Session& session, CUdeviceptr address) const {
    const auto found = blocks_.find(address);
    return found != blocks_.end() && is_alive(session, *found->second) ? found->second : nullptr;
}

void GraphMemory::free_in_graph(CUgraph graph, CUstream stream, const GraphBlockPointer& block) {
    Graph& known = graphs_[graph];
    // Another graph's block is in use again whenever that graph runs.
    if (stream != nullptr && known.blocks.contains(block)) {
        known.freed_in_capture.emplace_back(stream, block);
    }
    known.blocks[block] = false;
}

void GraphMemory::note_use(const Driver& driver, const GraphBlocks& blocks, CUstream stream) {
    for (const auto& [block, stays_allocated] : blocks) {
        block->is_allocated = true;  // for good, if its use cannot be followed
        if (block->last_use == nullptr) {
            D4R_CHECK(driver, cuEventCreate, &block->last_use, CU_EVENT_DISABLE_TIMING);
        }
        D4R_CHECK(driver, cuEventRecord, block->last_use, stream);
        block->is_allocated = stays_allocated;
    }
}

GraphBlocks GraphMemory::blocks_of(CUgraph graph) const {
    const auto found = graphs_.find(graph);
    return found == graphs_.end() ? GraphBlocks() : found->second.blocks;
}

void GraphMemory::forget(CUgraph graph) {
    if (graphs_.erase(graph) != 0) {
        std::erase_if(stand_ins, [graph](const auto& entry) { return entry.second.graph == graph; });
    }
}

std::vector<CUdeviceptr> GraphMemory::take_spare(Session& session) {
    std::vector<CUdeviceptr> spare;
    for (const auto& [address, block] : blocks_) {
        if (is_spare(session, block)) {
            spare.push_back(address);
        }
    }
    for (const CUdeviceptr address : spare) {
        const GraphBlockPointer block = blocks_.extract(address).mapped();
        if (block->last_use != nullptr) {
            D4R_CALL(session.driver, cuEventDestroy_v2, block->last_use);
        }
        session.resources.remove_buffers(DeviceAddress{address}, block->buffer->record.size);
    }
    return spare;
}

}  // namespace d4r::capture
