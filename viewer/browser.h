// Answers the page's requests for items from one open archive, or from two that have been compared.
#pragma once

#include "viewer/description.h"
#include "viewer/recorded_state.h"

namespace d4r::viewer {

// A report that only lists the launches of an archive. One that cannot be read has a message that says so.
compare::Report listing_of(const std::string& path, const ArchiveReader& archive, const Selection& selection);

// Contents are read when they are asked for. Any thread may call any function.
class Browser {
public:
    // With no `other`, the report is listing_of() the archive. All three must outlive this.
    Browser(const compare::Report& report, const ArchiveReader& archive, const ArchiveReader* other);

    std::string page() const;
    // Nothing for a name that is no item; no name is ever used as a path. Throws Error for what cannot be read.
    //   index, launches/0, launch/0/ROW, stage/0/ROW/STAGE[/SAMPLE], bytes/ROW/RESOURCE/SIDE/OFFSET/SIZE,
    //   map/ROW/RESOURCE/SIDE/SIDE, presented/0/FRAME, and next or previous/ROW/RESOURCE/SIDE/SIDE/OFFSET
    std::optional<std::string> item(std::string_view name) const;

private:
    class Request;
    struct DumpPair {
        StageDump expected;
        std::optional<StageDump> actual;
    };

    std::string answer(Request& request) const;
    std::string launch_item(Request& request) const;
    std::string stage_item(Request& request) const;
    std::string content_item(std::string_view kind, Request& request) const;
    RecordedState state_of(const compare::LaunchResult& result, ResourceId resource, std::string_view side) const;
    std::vector<DumpPair> dumps_of(const compare::LaunchResult& result) const;

    Run run_;
    const ArchiveReader* other_;
};

}  // namespace d4r::viewer
