#include <fmt/format.h>

#include "driver/commands.h"
#include "driver/run/inputs.h"
#include "driver/tune/search.h"

namespace sluice {

int tune_command(const Compilation &compilation, const Options &options, Console console) {
  require_known_names(compilation.pipeline(), options);
  Trials trials(compilation, options, console);
  const Interruption interruption;
  console.err << fmt::format("{} takes {} by default\n", trials.describe_call(),
                             trials.describe_cost(trials.standing().cost))
              << std::flush;
  const SearchResult best = search_plans(trials, options, console.err);
  const Standing standing = trials.final_standing();
  if (!standing.is_faster && !best.lines.empty())
    console.err << "the best plan's gain did not hold when it was measured again\n";

  // The file that this is appended to may not end its last line.
  console.out << fmt::format("\n// Tuned for {} on {}:\n", trials.describe_call(),
                             options.targets[0]);
  if (standing.is_faster) {
    console.out << fmt::format("// {}, which is {:.3f} of what it took without these lines.\n{}",
                               trials.describe_cost(standing.cost), standing.ratio,
                               trials.block_of(best.lines));
  } else {
    console.out << fmt::format("// none of {} other plans was measurably faster.\n", best.plans);
  }
  console.out << std::flush;
  return 0;
}

}  // namespace sluice
