// Runs a program as a user would, and collects what it prints.
#pragma once

#include "formats/process.h"

namespace d4r::test {

using d4r::ProcessResult;
using d4r::run_process;

}  // namespace d4r::test
