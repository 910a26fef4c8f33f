// Joins the JSON reports of a replay's shards.
#pragma once

#include "compare/report.h"

namespace d4r::compare {

struct Merged {
    Judgement judgement;
    std::string json;
    std::string table;  // a line for each shard
};

// It passes only if every shard of one job is there, once, and has passed. A file that cannot be read, or that belongs
// to another job, makes the verdict an error; nothing is thrown.
Merged merge_reports(const std::vector<std::string>& paths);

}  // namespace d4r::compare
