// The steps by which the cuda back end gets its driver, device and context. Each throws Error.
#pragma once

#include "replay/backend.h"
#include "replay/cuda/addresses.h"

namespace d4r::replay::cuda {

// Releases the claim if the driver can reserve its addresses.
Driver start_driver(const BackendOptions& options, AddressClaim& claim);

// `wanted` is as BackendOptions::device.
CUdevice choose_device(const Driver& driver, const std::string& wanted);

// Throws RestartWanted if a recorded address is lost and the options allow a new start.
OwnedContext create_context(const Driver& driver, CUdevice device, const BackendOptions& options,
                            const RecordedAddresses& addresses);

}  // namespace d4r::replay::cuda
