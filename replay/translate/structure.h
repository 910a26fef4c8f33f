// Writes any graph of branches, irreducible ones too, as nested ifs and loops.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace d4r::translate {

struct Node {
    enum class Exit {
        jump,     // to its one target
        branch,   // to the first target if the condition holds, else to the second
        table,    // to the target that the condition numbers
        suspend,  // out of the code, which is entered again at the target; the condition is wait_for's first arguments
    };

    std::string name;
    std::vector<std::string> lines;
    Exit exit = Exit::jump;
    std::string condition;
    std::vector<std::uint32_t> targets;
};

struct StructuredCode {
    std::string labels;  // the constants that `next` takes, which rise with the nodes
    std::string body;
};

// The first node is the entry and no node's target; the last is empty, and is the end. The variable `next` says where a
// thread is going wherever the nesting does not. There is no break and no return, so threads meet again as soon as
// their paths do.
//
// Debian 12's lavapipe goes on computing a loop's values for the lanes that have left it, which is harmless only if
// they left at its top. A hidden test is one that no compiler can move from there.
StructuredCode structure(const std::vector<Node>& nodes, unsigned indentation, bool hides_loop_tests);

}  // namespace d4r::translate
