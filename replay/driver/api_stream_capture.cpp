// Entry points that capture streams into graphs, and the rules on what a program may do meanwhile.
#include <algorithm>

#include "replay/driver/graphs.h"

namespace d4r::software {
namespace {

void join_frontier(Stream& stream, const std::vector<CUgraphNode>& nodes) {
    for (CUgraphNode node : nodes) {
        if (std::find(stream.frontier.begin(), stream.frontier.end(), node) == stream.frontier.end()) {
            stream.frontier.push_back(node);
        }
    }
}

// Work in the legacy stream would wait for these.
std::vector<StreamCapture*> captures_blocked_by(const Stream& stream) {
    std::vector<StreamCapture*> blocked;
    if (&stream == stream.context->legacy_stream.get()) {
        for (const std::weak_ptr<Stream>& candidate : stream.context->streams) {
            const std::shared_ptr<Stream> other = candidate.lock();
            if (other && other->capture && (other->flags & CU_STREAM_NON_BLOCKING) == 0) {
                blocked.push_back(other->capture.get());
            }
        }
    }
    return blocked;
}

// Whether the stream that began the capture has waited for the work of all that it forked into.
bool is_joined(const StreamCapture& capture, const Graph& graph) {
    const std::vector<CUgraphNode>& ends = capture.streams.front()->frontier;
    const auto is_awaited = [&](CUgraphNode last) {
        return std::find(ends.begin(), ends.end(), last) != ends.end() ||
               std::any_of(graph.nodes.begin(), graph.nodes.end(),
                           [last](const std::shared_ptr<Node>& node) { return node->depends_on(last); });
    };
    return std::all_of(capture.streams.begin(), capture.streams.end(), [&](const std::shared_ptr<Stream>& member) {
        return std::all_of(member->frontier.begin(), member->frontier.end(), is_awaited);
    });
}

}  // namespace

void Call::require_not_captured(const Stream& checked) {
    const std::vector<StreamCapture*> blocked = captures_blocked_by(checked);
    for (StreamCapture* capture : blocked) {
        capture->is_invalidated = true;
    }
    require(blocked.empty(), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    if (checked.capture) {
        checked.capture->is_invalidated = true;
        throw Status{CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED};
    }
}

void Call::require_no_capture() {
    for (const std::shared_ptr<StreamCapture>& capture : device.captures) {
        const bool forbids = capture->thread == &thread ? capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED
                                                        : capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
                                                              thread.capture_mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
        if (forbids && thread.capture_mode != CU_STREAM_CAPTURE_MODE_RELAXED) {
            require_not_captured(*capture->streams.front());
        }
    }
}

bool captures(Call& call, CUstream handle, NodeWork work) {
    Stream& stream = *call.stream(handle);
    if (stream.capture) {
        require(!stream.capture->is_invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
        stream.frontier = {add_node(call, stream.capture->graph, stream.frontier, std::move(work))};
    }
    return stream.capture != nullptr;
}

bool captures_event_record(Call& call, CUstream handle, Event& event) {
    const Stream& stream = *call.stream(handle);
    event.capture = stream.capture;
    event.frontier = stream.frontier;
    return stream.capture != nullptr;
}

bool captures_event_wait(Call& call, CUstream handle, const Event& event) {
    const std::shared_ptr<Stream> stream = call.stream(handle);
    const std::shared_ptr<StreamCapture> capture = event.capture.lock();
    if (!capture) {
        require(!stream->capture, CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
        return false;
    }
    if (!stream->capture) {
        stream->capture = capture;
        capture->streams.push_back(stream);
    }
    require(stream->capture == capture, CUDA_ERROR_STREAM_CAPTURE_MERGE);
    join_frontier(*stream, event.frontier);
    return true;
}

extern "C" {

CUresult cuStreamBeginCapture_v2(CUstream handle, CUstreamCaptureMode mode) {
    return serve([&](Call& call) {
        const std::shared_ptr<Stream> stream = call.stream(handle);
        require(stream != stream->context->legacy_stream, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
        require(!stream->capture, CUDA_ERROR_ILLEGAL_STATE);
        stream->capture = call.device.captures.emplace_back(std::make_shared<StreamCapture>(
            StreamCapture{.id = ++call.device.last_capture_id,
                          .graph = register_graph(call.device, std::make_shared<Graph>(Graph{.is_borrowed = true})),
                          .mode = mode,
                          .thread = &call.thread,
                          .streams = {stream}}));
    });
}

CUresult cuStreamBeginCapture(CUstream stream) {
    return cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
}

CUresult cuStreamEndCapture(CUstream handle, CUgraph* graph) {
    return serve([&](Call& call) {
        const std::shared_ptr<Stream> stream = call.stream(handle);
        const std::shared_ptr<StreamCapture> capture = stream->capture;
        require(capture != nullptr, CUDA_ERROR_ILLEGAL_STATE);
        require(capture->streams.front() == stream, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
        require(capture->mode == CU_STREAM_CAPTURE_MODE_RELAXED || capture->thread == &call.thread,
                CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD);
        const std::shared_ptr<Graph> captured = call.device.graphs.at(capture->graph);
        const CUresult result = capture->is_invalidated          ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED
                                : is_joined(*capture, *captured) ? CUDA_SUCCESS
                                                                 : CUDA_ERROR_STREAM_CAPTURE_UNJOINED;
        captured->is_borrowed = false;
        std::erase(call.device.captures, capture);
        for (const std::shared_ptr<Stream>& member : capture->streams) {
            member->capture.reset();
            member->frontier.clear();
        }
        store_if_wanted(graph, result == CUDA_SUCCESS ? capture->graph : nullptr);
        if (result != CUDA_SUCCESS) {
            unregister_graph(call.device, *captured);
            throw Status{result};
        }
    });
}

CUresult cuStreamGetCaptureInfo_v2(CUstream handle, CUstreamCaptureStatus* status, cuuint64_t* id, CUgraph* graph,
                                   const CUgraphNode** dependencies, std::size_t* dependency_count) {
    return serve([&](Call& call) {
        const Stream& stream = *call.stream(handle);
        require(captures_blocked_by(stream).empty(), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
        required(status) = !stream.capture                  ? CU_STREAM_CAPTURE_STATUS_NONE
                           : stream.capture->is_invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                                            : CU_STREAM_CAPTURE_STATUS_ACTIVE;
        if (*status == CU_STREAM_CAPTURE_STATUS_ACTIVE) {
            store_if_wanted(id, stream.capture->id);
            store_if_wanted(graph, stream.capture->graph);
            store_if_wanted(dependencies, stream.frontier.data());
            store_if_wanted(dependency_count, stream.frontier.size());
        }
    });
}

CUresult cuStreamGetCaptureInfo(CUstream stream, CUstreamCaptureStatus* status, cuuint64_t* id) {
    return cuStreamGetCaptureInfo_v2(stream, status, id, nullptr, nullptr, nullptr);
}

CUresult cuStreamGetCaptureInfo_v3(CUstream stream, CUstreamCaptureStatus* status, cuuint64_t* id, CUgraph* graph,
                                   const CUgraphNode** dependencies, const CUgraphEdgeData** edges,
                                   std::size_t* dependency_count) {
    store_if_wanted(edges, nullptr);
    return cuStreamGetCaptureInfo_v2(stream, status, id, graph, dependencies, dependency_count);
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
    return cuStreamGetCaptureInfo(stream, status, nullptr);
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
    return serve([&](Call& call) { std::swap(required(mode), call.thread.capture_mode); });
}

}  // extern "C"

}  // namespace d4r::software
