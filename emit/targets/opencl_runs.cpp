#include "emit/targets/opencl_runs.h"

#include <fmt/format.h>

#include "ir/kernel.h"

namespace sluice {
namespace {

/// Statements that move `length` elements between `run` and `memory`, which is aligned.
std::string aligned_moves(const Move &move, const std::string &type, std::string_view space) {
  const bool is_one = move.length == move.piece;
  const std::string run = is_one ? "run" : "run + i";
  const std::string vector = fmt::format("*({} {}{}{} *){}", space, move.is_store ? "" : "const ",
                                         type, move.piece, is_one ? "memory" : "(memory + i)");
  const std::string each =
      move.piece == 1 ? (move.is_store ? "memory[i] = run[i];" : "run[i] = memory[i];")
      : move.is_store ? fmt::format("{} = vload{}(0, {});", vector, move.piece, run)
                      : fmt::format("vstore{}({}, 0, {});", move.piece, vector, run);
  return is_one && move.piece > 1
             ? each
             : fmt::format("for (int i = 0; i < {}; i += {}) {}", move.length, move.piece, each);
}

std::string global_moves(const Move &move, const std::string &type, int bytes) {
  const bool has_pixels = move.channels > 1;
  const int64_t points = move.length / move.channels;
  const std::string own = has_pixels ? fmt::format("run[{} * i + c]", move.channels) : "run[i]";
  const std::string element = has_pixels ? "memory[i * stride + c]" : "memory[i]";
  std::string each = move.is_store ? fmt::format("if (i < count) {} = {};", element, own)
                                   : fmt::format("{} = i < count ? {} : 0;", own, element);
  if (has_pixels) each = fmt::format("for (int c = 0; c < {}; c++) {{ {} }}", move.channels, each);
  return fmt::format(
      "if (count >= {}{} && (uintptr_t)memory % {} == 0) {{ {} }} else {{ for (int i = 0; i < {}; "
      "i++) {{ {} }} }}",
      points, has_pixels ? fmt::format(" && stride == {}", move.channels) : "", move.piece * bytes,
      aligned_moves(move, type, "__global"), points, each);
}

}  // namespace

std::string opencl_move(const Dialect &dialect, const MoveText &text, Helpers &helpers) {
  const Move &move = text.move;
  const Type element = move.registers->vars[0]->type;
  const std::string type = dialect.type(element);
  const bool is_global = move.space == Space::Global;
  std::string name =
      fmt::format("sl_{}_{}{}x{}", move.is_store ? "store" : "load", is_global ? "" : "local_",
                  name_of(element), move.length / move.channels);
  if (move.channels > 1) name += fmt::format("x{}", move.channels);
  if (!is_global && move.piece != move.length) name += fmt::format("_by{}", move.piece);

  const std::string run = fmt::format("{}{} *run", move.is_store ? "const " : "", type);
  const std::string memory = fmt::format("{} {}{} *memory", is_global ? "__global" : "__local",
                                         move.is_store ? "" : "const ", type);
  std::string parameters = move.is_store ? memory + ", " + run : run + ", " + memory;
  std::string arguments = text.arguments;
  if (is_global) {
    parameters += move.channels > 1 ? ", int count, long stride" : ", int count";
    if (!move.count && move.channels == 1) arguments += fmt::format(", {}", move.length);
  }
  const std::string_view comment =
      !is_global      ? ""
      : move.is_store ? "Stores the first `count` points of a run."
                      : "Loads the first `count` points of a run, and sets the rest to 0.";
  helpers.define(dialect, name, comment,
                 fmt::format("void {}({}) {{ {} }}\n", name, parameters,
                             is_global ? global_moves(move, type, bytes_of(element))
                                       : aligned_moves(move, type, "__local")));
  return fmt::format("{}({})", name, arguments);
}

}  // namespace sluice
