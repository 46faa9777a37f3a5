#include <llvm/ADT/StringExtras.h>

#include <nlohmann/json.hpp>
#include <set>

#include "frontend/operators.h"
#include "frontend/syntax/lexer.h"
#include "frontend/syntax/parser.h"
#include "tests/support/support.h"

namespace sluice::testing {
namespace {

using Words = std::set<std::string>;

Words set_of(const std::vector<std::string> &words) { return {words.begin(), words.end()}; }

}  // namespace

TEST_CASE("the editors' grammar has the compiler's words") {
  const auto grammar =
      nlohmann::json::parse(read_file(project_file("docs/editors/pipe.tmLanguage.json")));
  const nlohmann::json &rules = grammar.at("repository");
  // Each of these rules starts with `\b(one|two)\b`.
  const auto words_in = [&](std::initializer_list<const char *> names) {
    Words words;
    for (const char *name : names) {
      const std::string pattern = rules.at(name).at("match");
      const llvm::StringRef choices = llvm::StringRef(pattern).split('(').second.split(')').first;
      for (const llvm::StringRef word : llvm::split(choices, '|')) words.insert(word.str());
    }
    return words;
  };
  CHECK(words_in({"keywords", "booleans"}) == set_of(keywords()));
  CHECK(words_in({"types"}) == set_of(scalar_type_names()));
  CHECK(words_in({"builtins"}) == set_of(builtin_names()));
  CHECK(words_in({"reductions"}) == set_of(reduction_names()));
  CHECK(words_in({"modes"}) == set_of(border_names()));
  CHECK(words_in({"directives"}) == Words(directive_verbs.begin(), directive_verbs.end()));

  Words included;
  Words defined;
  const nlohmann::json leaves = grammar.flatten();
  for (const auto &leaf : leaves.items()) {
    if (leaf.key().ends_with("/include")) included.insert(leaf.value().get<std::string>());
  }
  for (const auto &rule : rules.items()) defined.insert("#" + rule.key());
  CHECK(included == defined);
}

}  // namespace sluice::testing
