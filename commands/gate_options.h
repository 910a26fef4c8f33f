// The gates, masks and allowances that every command that compares takes.
#pragma once

#include "commands/command_line.h"
#include "compare/gates.h"

namespace d4r {

void declare_gate_options(Command command, compare::Gates& gates);

}  // namespace d4r
