// Changes to inputs that leave most of their structure whole.
#pragma once

#include "tests/fuzz/target.h"

namespace d4r::fuzz {

// A number at which sizes and counts tend to overflow, or a small one.
std::uint64_t edge_number(Random& random);

// One of libFuzzer's own mutations, or an edge number in place of a word.
void mutate_bytes(std::string& input, Random& random);

// Exchanges words, numbers, lines and bracketed groups for others that the input or the vocabulary has.
void mutate_text(std::string& input, Random& random);
void learn_vocabulary(const Inputs& texts);

}  // namespace d4r::fuzz
