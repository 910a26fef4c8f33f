// Joins other PTX to a module as text, so that one module holds a spliced kernel and all that it calls.
#pragma once

#include <set>

#include "ptx/splice/recipe.h"
#include "ptx/syntax.h"

namespace d4r::ptx::splice {

class Linker {
public:
    explicit Linker(const Module& module);

    // The code's functions and variables may use the module's through .extern. Those of its own whose names are taken
    // are renamed, and its debug information is dropped. Throws Error, naming the code.
    void add(const LinkedCode& code);

    struct Definition {
        const Module* module = nullptr;
        const Function* function = nullptr;
    };

    // In the module itself or in what was added.
    std::optional<Definition> find(std::string_view name) const;
    // Whether the module has a variable or a declaration of that name.
    bool is_declared(std::string_view name) const { return names_.contains(name); }

    // To follow the module's text.
    const std::string& added_text() const { return added_text_; }

    // Gives a text that starts as the module's does the version and target that the added code and the calls need.
    std::string with_header(std::string spliced) const;

private:
    const Module& module_;
    std::vector<std::unique_ptr<Module>> added_;
    std::set<std::string, std::less<>> names_;
    std::string added_text_;
    unsigned version_;
    unsigned sm_;
    std::string target_;
};

}  // namespace d4r::ptx::splice
