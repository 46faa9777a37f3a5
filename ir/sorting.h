// With Clang 19, libstdc++ 12's stable_sort warns of a function that it calls itself.
#pragma once

#include <map>

namespace sluice {

/// Keeps the order of elements whose keys are equal.
template <class Elements, class KeyOf>
void sort_by(Elements &&elements, KeyOf key_of) {
  using Element = std::remove_cvref_t<decltype(*elements.begin())>;
  std::multimap<std::invoke_result_t<KeyOf, const Element &>, Element> sorted;
  for (Element &element : elements) {
    auto key = key_of(element);
    sorted.emplace(std::move(key), std::move(element));
  }
  auto next = elements.begin();
  for (auto &entry : sorted) *next++ = std::move(entry.second);
}

}  // namespace sluice
