// A pipeline's arrays as the runtime's buffers: temporaries, copies, and kernels' arguments.
#include <fmt/ranges.h>
#include <llvm/ADT/STLExtras.h>

#include "emit/host/host_body.h"
#include "emit/host/host_call.h"

namespace sluice {
namespace {

using Source = KernelParameter::Source;

std::string_view sides_of(const Buffer &buffer) {
  if (!buffer.on_device) return "SL_HOST";
  return buffer.on_host ? "SL_HOST | SL_DEVICE" : "SL_DEVICE";
}

class BufferWriter : public BodyWriter {
 public:
  using BodyWriter::BodyWriter;

 private:
  [[nodiscard]] const std::string &buffer_of(ArrayId id) const {
    return out_.buffers.at(plan_.homes.at(id));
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

  void perform(const Acquire &acquire) override {
    remark();
    const std::string arguments = declare_temporary(acquire.buffer);
    out_.attempt("sl_temporary({}, &{})", arguments, out_.buffers[acquire.buffer]);
  }

  void perform(const Cached &cached) override {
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

  void perform(const Fill &fill) override {
    remark(fill.reason.empty() ? "" : fill.reason + ".");
    out_.attempt("sl_zero({}, {})", buffer_of(fill.array),
                 fill.reason.empty() ? sides_of(plan_.buffer_of(fill.array)) : "SL_DEVICE");
  }

  void perform(const Carry &carry) override {
    const std::string &from = buffer_of(carry.from);
    const std::string &to = buffer_of(carry.to);
    if (carry.means == Carry::Means::Swap) return out_.line("sl_swap({}, {});", to, from);
    const Buffer &buffer = plan_.buffer_of(carry.to);
    remark(fmt::format("{} needs a copy of its own, since {}.", buffer.name, carry.reason));
    out_.attempt("sl_assign({}, {}, {})", to, from,
                 buffer.on_host && buffer.on_device ? "SL_EITHER" : sides_of(buffer));
  }

  void perform(const Transfer &transfer) override {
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

  void perform(const HostCall &call) override { write_call(call, out_); }

  void perform(const Compute &compute) override {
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
    const std::string whole = table.constant ? "" : buffer_of(table.array);
    Memory memory{whole + "->host.data"};
    for (size_t axis = 0; axis < program_[table.array].rank(); axis++) {
      memory.extents.push_back(fmt::format("sl_extent({}, {})", whole, axis));
      memory.strides.push_back(fmt::format("sl_stride({}, {})", whole, axis));
    }
    std::string layout = namer_.claim(parameter.what.var->name);
    remark(fmt::format("Put {} in the order that vector instructions want{}.",
                       program_[table.array].name,
                       table.constant  ? ", once"
                       : table.is_kept ? ", if it has changed"
                                       : ""));
    const std::string source = table_source(table, layout, memory,
                                            table.constant  ? "SL_NEVER_CHANGES"
                                            : table.is_kept ? fmt::format("sl_stamp({})", whole)
                                                            : "SL_ALWAYS_CHANGES");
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

  std::string counters() {
    std::string name = namer_.claim("counters");
    out_.line("void *{};", name);
    out_.attempt("sl_counters(ctx, &{})", name);
    return name;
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
      case Source::Entry: return entry_argument(parameter, !target.is_gpu);
      case Source::Scratch: return scratch;
      case Source::Counters: return counters();
      case Source::Table:
        return target.is_gpu ? upload(parameter.table.constant) : lay_out(parameter);
      case Source::LineBuffer:
      case Source::Worker:
      case Source::Tile: break;
    }
    return tile;
  }

  /// Spells each argument as the target takes it, and an array with all its strides as one view.
  void shorten(const Target &target, LaunchText &text) const {
    const Backend &backend = out_.context.backend;
    const std::vector<KernelParameter> &parameters = text.kernel.parameters;
    for (size_t i = 0; i < parameters.size(); i++) {
      const KernelParameter &first = parameters[i];
      const size_t rank =
          first.source == Source::Data ? plan_.buffers[first.buffer].shape.size() : 0;
      size_t strides = 0;
      while (i + strides + 1 < parameters.size() &&
             parameters[i + strides + 1].source == Source::Stride &&
             parameters[i + strides + 1].buffer == first.buffer)
        strides++;
      if (rank < 2 || strides != rank - 1 || backend.view.empty()) {
        text.arguments[i] = fmt::format(fmt::runtime(backend.argument), text.arguments[i]);
        continue;
      }
      text.arguments[i] =
          fmt::format("{}{}({}->{})", backend.view, rank, out_.buffers.at(first.buffer),
                      target.is_gpu ? "device" : "host");
      for (; strides > 0; strides--) text.arguments[++i].clear();
    }
  }

  void launch(const Group &group, const Kernel &kernel, std::string &scratch) override {
    const std::string &own = kernel.prefix;
    out_.text += printer_.statements(kernel.preamble);
    if (kernel.scratch_bytes) {
      out_.line("void *{};", scratch = namer_.claim(own + "parts"));
      out_.attempt("sl_scratch(ctx, {}, &{})", out_.value(kernel.scratch_bytes), scratch);
    }
    const Target &target = group.runs_on(out_.context.target);
    LaunchText text = start_launch(group, kernel);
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
    if (!group.is_on_host) shorten(target, text);
    out_.text +=
        (group.is_on_host ? tiles_in_turn(text, printer_) : out_.context.backend.launch(text)) +
        ending;
  }
};

}  // namespace

void write_body(HostText &out) { BufferWriter(out).write(out.lowered.pipeline.body); }

}  // namespace sluice
