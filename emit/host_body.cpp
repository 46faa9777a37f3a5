#include "emit/host_body.h"

#include <fmt/ranges.h>
#include <llvm/ADT/STLExtras.h>

#include "emit/host_call.h"

namespace sluice {
namespace {

using Source = KernelParameter::Source;

std::string_view sides_of(const Buffer &buffer) {
  if (!buffer.on_device) return "SL_HOST";
  return buffer.on_host ? "SL_HOST | SL_DEVICE" : "SL_DEVICE";
}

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

class BodyWriter {
 public:
  explicit BodyWriter(HostText &out)
      : out_(out),
        program_(out.context.program),
        plan_(out.lowered.plan),
        namer_(out.context.namer),
        printer_(out.context.printer) {}

  void write(std::span<const Instruction> body) {
    for (const Instruction &instruction : body) {
      out_.from(origin_of(instruction), [&] {
        if (!instruction.comment.empty()) out_.remark(instruction.comment, "");
        is_after_comment_ = !instruction.comment.empty();
        std::visit([&](const auto &kind) { this->perform(kind); }, instruction.kind);
      });
      is_after_transfer_ = instruction.as<Transfer>() != nullptr;
    }
  }

 private:
  [[nodiscard]] Origin origin_of(const Instruction &instruction) const {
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

  /// Starts a paragraph, unless the source's own comment just has.
  void remark(const std::string &sentence = "") {
    const size_t start = out_.text.size();
    out_.remark({}, sentence);
    if (std::exchange(is_after_comment_, false)) out_.text.erase(start, 1);
  }

  std::string braced(std::span<const Instruction> body, const std::string &ending = "") {
    const std::string before = std::exchange(out_.text, "");
    return printer_.braced([&] {
      write(body);
      return std::exchange(out_.text, before) + ending;
    });
  }

  [[nodiscard]] const std::string &buffer_of(ArrayId id) const {
    return out_.buffers.at(plan_.homes.at(id));
  }

  void perform(const Define &define) const {
    throw InternalError(program_[define.array].name + " is in no kernel");
  }

  void perform(const Break & /*exit*/) { out_.line("break;"); }

  void perform(const Loop &loop) {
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

  void perform(const Branch &branch) {
    if (branch.is_only_exit()) return out_.line("if ({}) break;", out_.value(branch.condition));
    remark();
    const std::string text = nests_deeply(branch) ? cases_in_turn(branch) : conditional(branch);
    out_.line("{}", text);
  }

  std::string cases_in_turn(const Branch &first) {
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

  std::string conditional(const Branch &branch) {
    if (branch.then.empty())
      return fmt::format("if ({}) {}", out_.value(negation_of(branch.condition)),
                         braced(branch.otherwise));
    std::string first =
        fmt::format("if ({}) {}", out_.value(branch.condition), braced(branch.then));
    if (branch.otherwise.empty()) return first;
    const Branch *next = branch.otherwise.size() == 1 && branch.otherwise[0].comment.empty()
                             ? branch.otherwise[0].as<Branch>()
                             : nullptr;
    return first + " else " + (next != nullptr ? conditional(*next) : braced(branch.otherwise));
  }

  /// Declares the buffer, and returns the arguments that find and shape it.
  std::string declare_temporary(size_t index) {
    const Buffer &buffer = plan_.buffers[index];
    const std::string layout =
        out_.layout(buffer.name, buffer.type, out_.lowered.buffer_shapes[index]);
    out_.line("sl_buffer *{};", out_.buffers[index] = namer_.claim(
                                    buffer.name + (buffer.shape.empty() ? "_buffer" : "")));
    return fmt::format("ctx, __func__, {}, {}, {}", buffer.slot.value_or(0), layout,
                       sides_of(buffer));
  }

  void perform(const Acquire &acquire) {
    remark();
    const std::string arguments = declare_temporary(acquire.buffer);
    out_.attempt("sl_temporary({}, &{})", arguments, out_.buffers[acquire.buffer]);
  }

  void perform(const Cached &cached) {
    const std::string &name = program_[cached.array].name;
    std::vector<std::string> key;
    std::vector<std::string> sources;
    for (const Var &scalar : cached.scalars) {
      key.push_back(fmt::format("sl_bits(&{0}, sizeof {0})", namer_.name_of(scalar)));
      sources.push_back(scalar->name);
    }
    for (const ArrayId input : cached.inputs) {
      key.push_back(fmt::format("sl_stamp({})", buffer_of(input)));
      sources.push_back(program_[input].name);
    }
    remark(key.empty()
               ? fmt::format("The context keeps {}, so only its first call computes it.", name)
               : fmt::format("The context keeps {} until {} changes.", name,
                             fmt::join(sources, " or ")));
    const std::string list = key.empty() ? "NULL" : namer_.claim(name + "_key");
    if (!key.empty()) out_.line("const uint64_t {}[] = {{{}}};", list, fmt::join(key, ", "));
    const std::string arguments = declare_temporary(plan_.homes.at(cached.array));
    const std::string is_current = namer_.claim(name + "_is_current");
    out_.line("bool {};", is_current);
    out_.attempt("sl_cached({}, {}, {}, &{}, &{})", arguments, list, key.size(),
                 buffer_of(cached.array), is_current);
    const std::string body =
        braced(cached.body, fmt::format("sl_keep({});\n", buffer_of(cached.array)));
    out_.line("if (!{}) {}", is_current, body);
  }

  void perform(const Fill &fill) {
    remark(fill.reason.empty() ? "" : fill.reason + ".");
    out_.attempt("sl_zero({}, {})", buffer_of(fill.array),
                 fill.reason.empty() ? sides_of(plan_.buffer_of(fill.array)) : "SL_DEVICE");
  }

  void perform(const Carry &carry) {
    const std::string &from = buffer_of(carry.from);
    const std::string &to = buffer_of(carry.to);
    if (carry.means == Carry::Means::Swap) return out_.line("sl_swap({}, {});", to, from);
    const Buffer &buffer = plan_.buffer_of(carry.to);
    remark(fmt::format("{} needs a copy of its own, since {}.", buffer.name, carry.reason));
    out_.attempt("sl_assign({}, {}, {})", to, from,
                 buffer.on_host && buffer.on_device ? "SL_EITHER" : sides_of(buffer));
  }

  void perform(const Transfer &transfer) {
    if (!out_.context.target.is_gpu) {
      if (!is_after_transfer_) remark("These copy nothing, unless other code uses a device.");
      return out_.attempt(
          "{}({})", transfer.kind == Transfer::Kind::Need ? "sl_update_host" : "sl_claim_for_host",
          out_.buffers.at(transfer.buffer));
    }
    remark(transfer.reason + (transfer.is_hoisted ? "; once is enough for the whole loop." : "."));
    out_.attempt("sl_{}_on_{}({})", transfer.kind == Transfer::Kind::Need ? "need" : "overwrite",
                 transfer.on_device ? "device" : "host",
                 out_.part(transfer.buffer, transfer.box, transfer.elements));
  }

  void perform(const HostCall &call) { write_call(call, out_); }

  void perform(const Compute &compute) {
    Block block = out_.lowered.host_blocks[compute.block];
    std::set<std::string> crossing;
    rewrite_expressions(block, [&](const Expr &root) {
      return rewrite(root, [&](const Expr &e) {
        if (e->op != Op::Load) return e;
        const Buffer &buffer = plan_.buffer_of(e->array);
        if (buffer.on_device) crossing.insert(buffer.name);
        Exprs arguments{verbatim(c_type(buffer.type), namer_),
                        verbatim(buffer_of(e->array), namer_)};
        arguments.insert(arguments.end(), e->args.begin(), e->args.end());
        return cast(e->type, intrinsic("SL_FETCH", buffer.type, arguments));
      });
    });
    if (!crossing.empty())
      remark(fmt::format("Only what is read here of {} comes to the host.",
                         fmt::join(crossing, " and ")));
    out_.text += printer_.statements(block);
    if (!crossing.empty()) out_.attempt("sl_context_status(ctx)");
  }

  /// Returns the name of the layout.
  std::string lay_out(const KernelParameter &parameter) {
    const TableLayout &table = parameter.table;
    const Array &array = program_[table.array];
    const std::string whole =
        table.constant ? namer_.name_of(table.constant) : buffer_of(table.array);
    std::vector<std::string> axes;
    for (const auto &[axis, first, count] : table.axes) {
      int64_t stride = 1;
      for (const Expr &extent : llvm::drop_begin(array.shape, axis + 1))
        stride *= table.constant ? extent->value.integer : 1;
      axes.push_back(table.constant
                         ? fmt::format("{{{}, {}, {}, {}}}", first, count,
                                       array.shape[axis]->value.integer, stride)
                         : fmt::format("{{{0}, {1}, sl_extent({2}, {3}), sl_stride({2}, {3})}}",
                                       first, count, whole, axis));
    }
    std::string layout = namer_.claim(parameter.what.var->name);
    const std::string box = namer_.claim(layout + "_axes");
    const std::string source = namer_.claim(layout + "_source");
    remark(fmt::format("Put {} in the order that vector instructions want{}.", array.name,
                       table.constant  ? ", once"
                       : table.is_kept ? ", if it has changed"
                                       : ""));
    out_.line("const sl_hvx_axis {}[] = {{{}}};", box, fmt::join(axes, ", "));
    out_.line("const sl_hvx_table_source {} = {{{}, {}, {}, {}, {}, {}, {}}};", source,
              table.constant ? whole : whole + "->host.data",
              bytes_of(table.constant ? table.constant->type : plan_.buffer_of(table.array).type),
              table.constant  ? "SL_NEVER_CHANGES"
              : table.is_kept ? fmt::format("sl_stamp({})", whole)
                              : "SL_ALWAYS_CHANGES",
              axes.size(), box, table.is_gathered ? "SL_FOR_VGATHER" : "SL_FOR_VLUT",
              table.entries);
    out_.line("sl_hvx_table {};", layout);
    out_.attempt("sl_hvx_lay_out(ctx, {}, &{}, &{})", out_.new_slot(), source, layout);
    return layout;
  }

  /// Returns the name of the device's copy.
  std::string upload(const Var &table) {
    std::string copy = namer_.claim(table->name + "_copy");
    remark(fmt::format("{} would not fit in constant memory, so the context uploads it once.",
                       table->name));
    out_.line("void *{};", copy);
    out_.attempt("sl_upload_table(ctx, {0}, sizeof {0}, &{1})", namer_.name_of(table), copy);
    return copy;
  }

  /// Returns what must follow the launch.
  std::string borrow_words(size_t index) {
    const Buffer &buffer = plan_.buffers[index];
    // The runtime's own memory is whole words.
    if (!buffer.parameter && !buffer.is_swapped) return "";
    const std::string lender = namer_.claim(buffer.name + "_words");
    remark(fmt::format("Atomics work on whole words, which the caller's memory for {} may not be.",
                       buffer.name));
    out_.line("sl_buffer *{};", lender);
    out_.attempt("sl_borrow_words({}, {}, &{})", out_.buffers.at(index), out_.new_slot(), lender);
    return fmt::format("SL_TRY(sl_return_words({}, {}));\n", out_.buffers.at(index), lender);
  }

  std::string argument(const KernelParameter &parameter, const Target &target,
                       const std::string &tile, const std::string &scratch) {
    const auto memory = [&] {
      return out_.buffers.at(parameter.buffer) + (target.is_gpu ? "->device" : "->host");
    };
    switch (parameter.source) {
      case Source::Data: return memory() + ".data";
      case Source::Stride:
        return fmt::format("{}{}.stride[{}]",
                           parameter.what.var->type == Type::I64 ? "" : "(int32_t)", memory(),
                           parameter.axis);
      case Source::Entry: return namer_.name_of(parameter.what.var);
      case Source::Scratch: return scratch;
      case Source::Table:
        return target.is_gpu ? upload(parameter.table.constant) : lay_out(parameter);
      case Source::LineBuffer:
      case Source::Worker:
      case Source::Tile: break;
    }
    return tile;
  }

  [[nodiscard]] std::string call_on_host(const LaunchText &launch) const {
    std::vector<std::string> arguments = launch.arguments;
    for (const auto &[parameter, argument] : llvm::zip(launch.kernel.parameters, arguments)) {
      if (!parameter.what.is_pointer) continue;
      std::string rows;
      for (const Expr &extent : parameter.what.dimensions) rows += "[" + out_.value(extent) + "]";
      argument =
          fmt::format("({} {}){}", c_type(parameter.what.var->type),
                      rows.empty() ? "*" : fmt::format("(*){}", rows),
                      parameter.source == Source::LineBuffer ? line_address(parameter, launch.lines)
                                                             : argument);
    }
    std::string call = fmt::format("{}({});\n", launch.name, fmt::join(arguments, ", "));
    if (launch.is_one_tile()) return call;
    return fmt::format("for (int64_t {0} = 0; {0} < {1}; {0}++) {{\n{2}}}\n", launch.local,
                       launch.tiles, call);
  }

  /// `scratch` names the memory that the group's kernels share, once one has needed it.
  void launch(const Group &group, const Kernel &kernel, std::string &scratch) {
    const std::string &own = kernel.prefix;
    out_.text += printer_.statements(kernel.preamble);
    if (kernel.scratch_bytes) {
      out_.line("void *{};", scratch = namer_.claim(own + "parts"));
      out_.attempt("sl_scratch(ctx, {}, &{})", out_.value(kernel.scratch_bytes), scratch);
    }
    const Target &target = group.runs_on(out_.context.target);
    LaunchText text{kernel, out_.context.kernel_names.at(&kernel), "1",
                    kernel.threads ? out_.value(kernel.threads) : ""};
    if (!text.is_one_tile()) text.tiles = namer_.claim(own + "tiles");
    text.local = namer_.claim(own + (target.is_gpu || target.selects_vectors ? "values" : "tile"));
    text.source_array = out_.context.source_array;
    text.line_bytes = group.fast_bytes;
    text.buffers = out_.buffers;
    const std::string tile = text.is_one_tile() ? "0" : text.local;
    for (const KernelParameter &parameter : kernel.parameters)
      text.arguments.push_back(argument(parameter, target, tile, scratch));
    std::string ending;
    for (const KernelParameter &parameter : kernel.parameters) {
      if (parameter.is_swapped_by_words) ending += borrow_words(parameter.buffer);
    }
    if (!text.is_one_tile())
      out_.line("const int64_t {} = {};", text.tiles, out_.value(kernel.tiles));
    if (kernel.line_bytes > 0) {
      const bool is_shared_out = !group.is_on_host && !kernel.is_serial && !text.is_one_tile();
      out_.line("char *{};", text.lines = namer_.claim(own + "lines"));
      out_.attempt("sl_line_memory(ctx, {}, {}, &{})", is_shared_out ? "SL_MOST_THREADS" : "1",
                   kernel.line_bytes, text.lines);
      const Namer::Scope loop(namer_);
      text.own_lines = namer_.claim("own_lines");
    }
    out_.text +=
        (group.is_on_host ? call_on_host(text) : out_.context.backend.launch(text)) + ending;
  }

  void perform(const Launch &request) {
    const Group &group = plan_.groups[request.group];
    const ArrayId result = group.written().back();
    const auto boundary = std::ranges::find(plan_.boundaries, result, &Boundary::producer);
    remark(boundary == plan_.boundaries.end() || !boundary->is_read || group.is_update
               ? ""
               : fmt::format("{} is not fused with {}: {}.", program_[result].name,
                             program_[boundary->consumer].name, boundary->reason));
    std::string scratch;
    for (const Kernel &kernel : out_.lowered.kernels) {
      if (kernel.group == request.group) launch(group, kernel, scratch);
    }
  }

  HostText &out_;
  const Program &program_;
  const Plan &plan_;
  Namer &namer_;
  CPrinter &printer_;
  int labels_ = 0;
  bool is_after_comment_ = false;
  bool is_after_transfer_ = false;
};

}  // namespace

void write_body(HostText &out) { BodyWriter(out).write(out.lowered.pipeline.body); }

}  // namespace sluice
