// What the generators of random programs share.
#pragma once

#include <fmt/format.h>

#include <random>
#include <string>
#include <vector>

namespace sluice::testing {

using Words = std::vector<std::string>;

/// Draws happen in statements of their own or in braces, since the order of a call's arguments
/// differs between compilers.
class Dice {
 public:
  explicit Dice(uint64_t seed) : random_(seed) {}

  size_t below(size_t limit) { return random_() % limit; }
  std::string one_of(const Words &choices) { return choices[below(choices.size())]; }

 private:
  std::mt19937_64 random_;
};

inline std::string fill(const std::string &format, Words words) {
  words.resize(6);
  return fmt::format(fmt::runtime(format), words[0], words[1], words[2], words[3], words[4],
                     words[5]);
}

}  // namespace sluice::testing
