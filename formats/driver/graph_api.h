// The parts of the graph API that headers before CUDA 12.3 lack.
#pragma once

#include <cstring>

#include "formats/driver/cuda_api.h"

#pragma GCC visibility push(default)
extern "C" {
#if CUDA_VERSION < 12000
struct CUDA_KERNEL_NODE_PARAMS_v2 {
    CUfunction func;
    unsigned gridDimX, gridDimY, gridDimZ;
    unsigned blockDimX, blockDimY, blockDimZ;
    unsigned sharedMemBytes;
    void** kernelParams;
    void** extra;
    CUkernel kern;
    CUcontext ctx;
};
struct CUDA_GRAPH_INSTANTIATE_PARAMS {
    cuuint64_t flags;
    CUstream hUploadStream;
    CUgraphNode hErrNode_out;
    int result_out;
};
struct CUgraphExecUpdateResultInfo {
    CUgraphExecUpdateResult result;
    CUgraphNode errorNode;
    CUgraphNode errorFromNode;
};
CUresult cuGraphKernelNodeGetParams_v2(CUgraphNode, CUDA_KERNEL_NODE_PARAMS_v2*);
CUresult cuGraphExecKernelNodeSetParams_v2(CUgraphExec, CUgraphNode, const CUDA_KERNEL_NODE_PARAMS_v2*);
CUresult cuGraphInstantiateWithParams(CUgraphExec*, CUgraph, CUDA_GRAPH_INSTANTIATE_PARAMS*);
CUresult cuGraphInstantiateWithParams_ptsz(CUgraphExec*, CUgraph, CUDA_GRAPH_INSTANTIATE_PARAMS*);
CUresult cuGraphExecUpdate_v2(CUgraphExec, CUgraph, CUgraphExecUpdateResultInfo*);
#endif
#if CUDA_VERSION < 12020
struct CUgraphNodeParams {
    CUgraphNodeType type;
    int reserved0[3];
    long long reserved1[29];
    long long reserved2;
};
CUresult cuGraphAddNode(CUgraphNode*, CUgraph, const CUgraphNode*, std::size_t, CUgraphNodeParams*);
CUresult cuGraphExecNodeSetParams(CUgraphExec, CUgraphNode, CUgraphNodeParams*);
#endif
#if CUDA_VERSION < 12030
struct CUgraphEdgeData {
    unsigned char from_port;
    unsigned char to_port;
    unsigned char type;
    unsigned char reserved[5];
};
CUresult cuGraphAddNode_v2(CUgraphNode*, CUgraph, const CUgraphNode*, const CUgraphEdgeData*, std::size_t,
                           CUgraphNodeParams*);
CUresult cuGraphNodeGetDependencies_v2(CUgraphNode, CUgraphNode*, CUgraphEdgeData*, std::size_t*);
#endif
}
#pragma GCC visibility pop

namespace d4r {

// By number, since old headers lack the names.
constexpr int conditional_node_type = 13;
constexpr int device_updatable_attribute = 13;
constexpr unsigned long long device_launch_flag = 4;

// A copy node's parameters within CUgraphNodeParams.
struct CopyNodeParameters {
    int flags = 0;
    int reserved = 0;
    CUcontext context = nullptr;
    CUDA_MEMCPY3D box{};
};

// The member of the union for each type of node begins with the struct that the type's own entry points take.
template <typename Parameters>
Parameters parameters_in(const CUgraphNodeParams& node) {
    // NOLINTNEXTLINE(bugprone-sizeof-expression): some types of node have only a handle
    constexpr std::size_t size = sizeof(Parameters);
    static_assert(size <= sizeof node.reserved1);
    Parameters parameters{};
    std::memcpy(static_cast<void*>(&parameters), node.reserved1, size);
    return parameters;
}

inline CUDA_KERNEL_NODE_PARAMS_v2 widened(const CUDA_KERNEL_NODE_PARAMS_v1& old) {
    CUDA_KERNEL_NODE_PARAMS_v2 parameters{};
    std::memcpy(&parameters, &old, sizeof old);
    return parameters;
}

}  // namespace d4r
