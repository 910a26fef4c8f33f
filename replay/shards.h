// --shard: which of the stages one of several jobs replays. Every job works it out alone, and all get the same answer.
#pragma once

#include "replay/session.h"

namespace d4r::replay {

// Reads "2/4". Throws Error for anything else.
compare::Shard parse_shard(std::string_view value);

// Drops the other shards' stages from the setup, and notes in the report what the whole job is. Stages are dealt out
// in runs of about equal length. A chain is not cut: it goes to the shard whose turn it is among the archives.
void keep_shard(Setup& setup, compare::Report& report);

// Plans the replay and runs nothing: the launches that its shard would take. Notes the job in the report, and throws
// Error for what would stop the replay.
Selection selection_of_shard(const ReplayOptions& options, compare::Report& report);

}  // namespace d4r::replay
