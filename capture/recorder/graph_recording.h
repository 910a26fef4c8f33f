// Follows instantiated graphs, and records a graph's launch as the launches and transfers of its nodes.
#pragma once

#include "capture/recorder/graph_memory.h"
#include "capture/recorder/graph_plan.h"

namespace d4r::capture {

// A CUgraphExec. CUDA lets only one thread at a time change one, and none while it is being launched.
class InstantiatedGraph {
public:
    // Takes the plan and the memory of a graph, at instantiation or in an update. Needs the session's lock.
    void take_from(Session& session, CUgraph graph, const GraphMemory& memory);
    // If `new_work` throws, or the node is unknown, the plan is given up.
    void set_work(CUgraphNode node, const std::function<GraphWork()>& new_work);
    void set_enabled(CUgraphNode node, bool is_enabled);
    // From now on the driver runs the graph as a whole, unrecorded.
    void give_up(const std::string& reason);

    // Either calls `launch_whole`, or queues the nodes one by one if some are to be recorded.
    CUresult launch(Session& session, CUstream stream, const std::function<CUresult()>& launch_whole) noexcept;
    void end(const Driver& driver);

private:
    void change(const std::function<void()>& changing);
    GraphStep& step_of(CUgraphNode node);
    bool must_run_in_steps(Session& session);

    std::optional<GraphPlan> plan_;
    std::unordered_map<CUgraphNode, GraphStep*> steps_;  // empty until it is needed
    std::string obstacle_;
    GraphBlocks blocks_;

    // The driver runs the launches of one graph one after another, whatever their streams. It knows nothing of steps.
    std::mutex launching_;
    CUevent last_end_ = nullptr;
    bool last_was_in_steps_ = false;
};

// The session's lock guards it.
struct GraphTable {
    std::unordered_map<CUgraphExec, std::shared_ptr<InstantiatedGraph>> instantiated;
    GraphMemory memory;
    // A kernel can launch such a graph only from within a graph, so from then on none may be taken apart.
    bool has_device_launches = false;
};

// One for the process, never destroyed. A forked child cannot use its parent's driver, so it needs none of its own.
GraphTable& graph_table();

}  // namespace d4r::capture
