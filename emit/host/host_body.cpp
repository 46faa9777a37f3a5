#include "emit/host/host_body.h"

#include <fmt/ranges.h>
#include <llvm/ADT/STLExtras.h>

namespace sluice {
namespace {

/// The next case of a chain of `else if`s. The instructions before it work out its condition.
const Branch *next_case(const Branch &branch) {
  return branch.otherwise.empty() ? nullptr : branch.otherwise.back().as<Branch>();
}

/// Whether the chain would need more levels of braces than are readable. C compilers have a limit.
bool nests_deeply(const Branch &first) {
  constexpr int most_levels = 8;
  int levels = 0;
  for (const Branch *each = &first; next_case(*each) != nullptr; each = next_case(*each)) {
    if (each->then.empty() || each->otherwise.size() > 1 || !each->otherwise[0].comment.empty())
      levels++;
  }
  return levels > most_levels;
}

}  // namespace

void BodyWriter::write(std::span<const Instruction> body) {
  for (const Instruction &instruction : body) {
    out_.from(origin_of(instruction), [&] {
      if (!instruction.comment.empty()) out_.remark(instruction.comment, "");
      is_after_comment_ = !instruction.comment.empty();
      std::visit([&](const auto &kind) { this->perform(kind); }, instruction.kind);
    });
    is_after_transfer_ = instruction.as<Transfer>() != nullptr;
  }
}

Origin BodyWriter::origin_of(const Instruction &instruction) const {
  if (const auto *request = instruction.as<Launch>())
    return {results_of(program_, plan_.groups[request->group])};
  Origin origin{{whole_statement(instruction.span)}, instruction.as<Acquire>() != nullptr};
  // A copy is there both for the parameter and for the statement that needs it.
  const auto *transfer = instruction.as<Transfer>();
  if (const auto parameter =
          transfer != nullptr ? plan_.buffers[transfer->buffer].parameter : std::nullopt)
    origin.spans.push_back(out_.lowered.pipeline.parameters[*parameter].span);
  return origin;
}

void BodyWriter::remark(const std::string &sentence) {
  const size_t start = out_.text.size();
  out_.remark({}, sentence);
  if (std::exchange(is_after_comment_, false)) out_.text.erase(start, 1);
}

std::string BodyWriter::braced(std::span<const Instruction> body, const std::string &ending) {
  const std::string before = std::exchange(out_.text, "");
  return printer_.braced([&] {
    write(body);
    return std::exchange(out_.text, before) + ending;
  });
}

void BodyWriter::perform(const Define &define) const {
  throw InternalError(program_[define.array].name + " is in no kernel");
}

void BodyWriter::perform(const Break & /*exit*/) { out_.line("break;"); }

void BodyWriter::perform(const Loop &loop) {
  remark();
  const Namer::Scope scope(namer_);
  const Expr test = loop.leading_test();
  const bool is_while = test && loop.body[0].comment.empty();
  std::string head = is_while ? fmt::format("while ({})", out_.value(test)) : "for (;;)";
  if (loop.counter)
    head = printer_.loop_head(
        {loop.counter, loop.start, loop.end, next_value(loop.counter, loop.end, loop.step)});
  const std::string body = braced(std::span(loop.body).subspan(is_while ? 1 : 0));
  out_.line("{} {}", head, body);
}

void BodyWriter::perform(const Branch &branch) {
  if (branch.is_only_exit()) return out_.line("if ({}) break;", out_.value(branch.condition));
  remark();
  const std::string text = nests_deeply(branch) ? cases_in_turn(branch) : conditional(branch);
  out_.line("{}", text);
}

std::string BodyWriter::cases_in_turn(const Branch &first) {
  const std::string label = fmt::format("after_cases_{}", ++labels_);
  const std::string before = std::exchange(out_.text, "");
  const std::string cases = printer_.braced([&] {
    for (const Branch *each = &first; each != nullptr; each = next_case(*each)) {
      const std::string body = braced(each->then, fmt::format("goto {};\n", label));
      out_.line("if ({}) {}", out_.value(each->condition), body);
      const std::span rest(each->otherwise);
      const bool is_last = next_case(*each) == nullptr;
      write(is_last ? rest : rest.first(rest.size() - 1));
      if (!is_last && !rest.back().comment.empty()) out_.remark(rest.back().comment, "");
    }
    return std::exchange(out_.text, before);
  });
  return fmt::format("{}\n{}:;", cases, label);
}

std::string BodyWriter::conditional(const Branch &branch) {
  if (branch.then.empty())
    return fmt::format("if ({}) {}", out_.value(negation_of(branch.condition)),
                       braced(branch.otherwise));
  std::string first = fmt::format("if ({}) {}", out_.value(branch.condition), braced(branch.then));
  if (branch.otherwise.empty()) return first;
  const Branch *next = branch.otherwise.size() == 1 && branch.otherwise[0].comment.empty()
                           ? branch.otherwise[0].as<Branch>()
                           : nullptr;
  return first + " else " + (next != nullptr ? conditional(*next) : braced(branch.otherwise));
}

void BodyWriter::perform(const Launch &request) {
  const Group &group = plan_.groups[request.group];
  const ArrayId result = group.written().back();
  const auto boundary = std::ranges::find(plan_.boundaries, result, &Boundary::producer);
  remark(boundary == plan_.boundaries.end() || !boundary->is_read || group.is_update
             ? ""
             : fmt::format("{} is not fused with {}: {}.", program_[result].name,
                           program_[boundary->consumer].name, boundary->reason));
  const auto launch_all = [&] {
    std::string scratch;
    for (const Kernel &kernel : out_.lowered.kernels) {
      if (kernel.group == request.group) launch(group, kernel, scratch);
    }
  };
  if (plan_.groups.size() == 1) return launch_all();
  // In a scope of its own, each launch can use the same plain names.
  const std::string before = std::exchange(out_.text, "");
  const std::string scope = printer_.braced([&] {
    launch_all();
    return out_.text;
  });
  out_.text = before + scope + "\n";
}

LaunchText BodyWriter::start_launch(const Group &group, const Kernel &kernel) {
  const Target &target = group.runs_on(out_.context.target);
  LaunchText text{kernel, out_.context.kernel_names.at(&kernel), "1",
                  kernel.threads ? out_.value(kernel.threads) : ""};
  if (!text.is_one_tile()) text.tiles = namer_.claim(kernel.prefix + "tiles");
  const bool has_list =
      target.is_gpu || (target.selects_vectors && out_.context.backend.kernel_entry != nullptr);
  text.local = namer_.claim(kernel.prefix + (has_list ? "values" : "tile"));
  text.source_array = out_.context.source_array;
  text.line_bytes = group.fast_bytes;
  text.buffers = out_.buffers;
  return text;
}

std::string BodyWriter::entry_argument(const KernelParameter &parameter, bool is_on_host) const {
  const Var &var = parameter.what.var;
  std::string text = parameter.value ? out_.value(parameter.value) : namer_.name_of(var);
  // OpenCL takes an argument's address.
  if (parameter.value && parameter.value->op != Op::Variable &&
      out_.context.target.id == Target::Id::OpenCl)
    return fmt::format("({}){{{}}}", c_type(var->type), text);
  const bool is_half =
      var->type == Type::F16 && out_.context.target.id == Target::Id::Cuda && !is_on_host;
  return is_half ? fmt::format("__ushort_as_half({})", text) : text;
}

std::string BodyWriter::table_source(const TableLayout &table, const std::string &name,
                                     const Memory &memory, const std::string &stamp) {
  const Array &array = program_[table.array];
  std::vector<std::string> axes;
  for (const auto &[axis, first, count] : table.axes) {
    int64_t stride = 1;
    for (const Expr &extent : llvm::drop_begin(array.shape, axis + 1))
      stride *= table.constant ? extent->value.integer : 1;
    axes.push_back(
        fmt::format("{{{}, {}, {}, {}}}", first, count,
                    table.constant ? out_.value(array.shape[axis]) : memory.extents[axis],
                    table.constant ? std::to_string(stride) : memory.strides[axis]));
  }
  const std::string box = namer_.claim(name + "_axes");
  std::string source = namer_.claim(name + "_source");
  out_.line("const sl_hvx_axis {}[] = {{{}}};", box, fmt::join(axes, ", "));
  out_.line("const sl_hvx_table_source {} = {{{}, {}, {}, {}, {}, {}, {}}};", source,
            table.constant ? namer_.name_of(table.constant) : memory.data,
            bytes_of(table.constant ? table.constant->type : plan_.buffer_of(table.array).type),
            stamp, axes.size(), box, table.is_gathered ? "SL_FOR_VGATHER" : "SL_FOR_VLUT",
            table.entries);
  return source;
}

}  // namespace sluice
