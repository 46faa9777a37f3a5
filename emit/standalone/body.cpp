#include "emit/standalone/body.h"

#include <fmt/ranges.h>
#include <llvm/ADT/STLExtras.h>

#include "emit/host/host_call.h"
#include "ir/value_ranges.h"

namespace sluice {
namespace {

using Source = KernelParameter::Source;

/// The buffers that the host itself copies, fills, reads or lends.
std::set<size_t> buffers_handled_in(const LoweredPipeline &lowered) {
  const Plan &plan = lowered.plan;
  std::set<size_t> buffers;
  for_each_instruction(lowered.pipeline.body, [&](const Instruction &instruction) {
    if (const auto *fill = instruction.as<Fill>()) buffers.insert(plan.homes.at(fill->array));
    if (const auto *carry = instruction.as<Carry>())
      buffers.insert({plan.homes.at(carry->from), plan.homes.at(carry->to)});
    if (const auto *call = instruction.as<HostCall>()) {
      for (const HostArgument &argument : call->arguments) {
        if (argument.is_array()) buffers.insert(plan.homes.at(argument.passed()));
      }
    }
  });
  for (const Block &block : lowered.host_blocks) {
    visit_expressions(block, [&](const Expr &root) {
      for_each_node(root, [&](const Expr &e) {
        if (e->op == Op::Load) buffers.insert(plan.homes.at(e->array));
      });
    });
  }
  for (const Kernel &kernel : lowered.kernels) {
    for (const KernelParameter &parameter : kernel.parameters) {
      if (parameter.is_swapped_by_words) buffers.insert(parameter.buffer);
      if (parameter.source == Source::Table && !parameter.table.constant)
        buffers.insert(plan.homes.at(parameter.table.array));
      if (parameter.source == Source::Data) {
        const std::optional<size_t> own = plan.buffers[parameter.buffer].parameter;
        if (own && lowered.pipeline.parameters[*own].record) buffers.insert(parameter.buffer);
      }
    }
  }
  return buffers;
}

class ScratchWriter : public BodyWriter {
 public:
  ScratchWriter(HostText &out, const StandaloneNames &names) : BodyWriter(out), names_(names) {}

  ScratchNeeds run() {
    const std::set<size_t> handled = buffers_handled_in(out_.lowered);
    std::map<size_t, std::string> homes;
    for (const auto &[index, buffer] : llvm::enumerate(plan_.buffers)) {
      if (buffer.parameter && handled.contains(index)) declare_parameter(index);
      // It may hold another's memory by the time that its slot is used again.
      if (!buffer.parameter && buffer.is_swapped && handled.contains(index))
        declare_temporary(index, "swapped " + std::to_string(index));
      if (!buffer.parameter || !buffer.is_swapped || !handled.contains(index)) continue;
      out_.line("const sl_array {} = {};", homes[index] = namer_.claim(buffer.name + "_home"),
                out_.buffers.at(index));
    }
    write(out_.lowered.pipeline.body);
    if (!homes.empty()) remark("After the swaps, the results go back to the caller's own memory.");
    for (const auto &[index, home] : homes) {
      if (homes.size() > 1)
        out_.attempt("sl_make_way(&{}, {}, {})", out_.buffers.at(index), home,
                     region_for(index, "spare " + std::to_string(index)));
    }
    for (const auto &[index, home] : homes)
      out_.attempt("sl_move(&{}, {})", out_.buffers.at(index), home);
    return std::move(needs_);
  }

 private:
  [[nodiscard]] const Target &target() const { return out_.context.target; }
  [[nodiscard]] bool has_handles() const { return !out_.context.backend.standalone.handle.empty(); }
  [[nodiscard]] const std::string &array_of(ArrayId id) const {
    return out_.buffers.at(plan_.homes.at(id));
  }

  /// An sl_memory. Uses with one `key` take turns in it.
  std::string region(const std::string &key, const std::string &use, const std::string &bytes) {
    const auto [entry, is_new] = numbers_.try_emplace(key, needs_.regions.size());
    ScratchRegion &own = is_new ? needs_.regions.emplace_back() : needs_.regions[entry->second];
    if (!llvm::is_contained(own.uses, use)) own.uses.push_back(use);
    if (!llvm::is_contained(own.sizes, bytes)) own.sizes.push_back(bytes);
    return fmt::format("sl_region({}, {}, {})", names_.scratch, names_.offsets, entry->second);
  }

  /// One with room for the buffer.
  std::string region_for(size_t index, const std::string &key) {
    const Exprs &shape = out_.lowered.buffer_shapes[index];
    std::string bytes = std::to_string(bytes_of(plan_.buffers[index].type));
    for (const Expr &extent : shape)
      bytes = fmt::format("sl_times({}, {})", bytes, out_.value(extent));
    needs_.used.add(shape);
    return region(key, plan_.buffers[index].name, bytes);
  }

  void declare_array(size_t index, const std::string &name, const std::string &memory,
                     const std::string &strides) {
    const Buffer &buffer = plan_.buffers[index];
    needs_.declared.add(out_.lowered.buffer_shapes[index]);
    const std::string shape = out_.declare_shape(buffer.name, out_.lowered.buffer_shapes[index]);
    out_.line("{}sl_array {} = sl_array_in({}, {}, {}, {}, {});", buffer.is_swapped ? "" : "const ",
              out_.buffers[index] = namer_.claim(name), memory, bytes_of(buffer.type),
              buffer.shape.size(), shape, strides);
  }

  void declare_parameter(size_t index) {
    const Buffer &buffer = plan_.buffers[index];
    const auto &[data, strides] = names_.arrays.at(buffer.parameter.value_or(0));
    const std::string memory = namer_.claim(buffer.name + "_memory");
    out_.line("const sl_memory {} = {{{}{}{}{}{}}};", memory, has_handles() ? "" : "(void *)", data,
              names_.queue.empty() ? "" : ", ", names_.queue, has_handles() ? ", 0, 0" : "");
    const std::string list = strides.empty() ? "NULL" : namer_.claim(buffer.name + "_strides");
    if (!strides.empty()) out_.line("const int64_t {}[] = {{{}}};", list, fmt::join(strides, ", "));
    declare_array(index, buffer.name + "_array", memory, list);
  }

  void declare_temporary(size_t index, const std::string &key) {
    const Buffer &buffer = plan_.buffers[index];
    declare_array(index, buffer.name + (buffer.shape.empty() ? "_array" : ""),
                  region_for(index, key), "NULL");
    if (buffer.is_swapped) declared_.insert(index);
  }

  void perform(const Acquire &acquire) override {
    if (declared_.contains(acquire.buffer)) return;
    remark();
    declare_temporary(acquire.buffer,
                      "slot " + std::to_string(plan_.buffers[acquire.buffer].slot.value_or(0)));
  }

  void perform(const Cached &cached) override {
    const size_t index = plan_.homes.at(cached.array);
    remark(fmt::format("With no context to keep {}, each call computes it.",
                       program_[cached.array].name));
    if (!declared_.contains(index)) declare_temporary(index, "cached " + std::to_string(index));
    const std::string body = braced(cached.body);
    out_.line("{}", body);
  }

  void perform(const Fill &fill) override {
    remark(fill.reason.empty() ? "" : fill.reason + ".");
    out_.attempt("sl_assign(&{}, NULL)", array_of(fill.array));
  }

  void perform(const Carry &carry) override {
    if (carry.means == Carry::Means::Swap)
      return out_.line("sl_swap(&{}, &{});", array_of(carry.to), array_of(carry.from));
    remark(fmt::format("{} needs a copy of its own, since {}.", plan_.buffer_of(carry.to).name,
                       carry.reason));
    out_.attempt("sl_assign(&{}, &{})", array_of(carry.to), array_of(carry.from));
  }

  void perform(const Transfer & /*transfer*/) override {}

  void perform(const HostCall &call) override {
    int count = 0;
    write_call(call, out_, [&](const HostArgument &argument, std::string &ending) {
      const size_t index = plan_.homes.at(argument.passed());
      std::string slice = out_.buffers.at(index);
      for (const auto &[axis, range] : llvm::enumerate(argument.slice)) {
        if (range.lo)
          slice = fmt::format("sl_slice({}, {}, {}, {})", slice, axis, out_.value(range.lo),
                              out_.value(range.hi));
      }
      // Arrays are values, so what is only read must not change under the callee.
      const bool must_copy =
          !argument.result && std::ranges::any_of(call.arguments, [&](const HostArgument &other) {
            return other.is_array() && other.result && plan_.homes.at(other.passed()) == index;
          });
      const std::string part = namer_.claim(argument.name + "_part");
      const std::string lent = namer_.claim(argument.name + "_lent");
      out_.line("const sl_array {} = {};", part, slice);
      out_.line("{}sl_array {} = sl_lend({}, {}, {});", argument.result ? "" : "const ", lent, part,
                must_copy, region_for(index, "lent " + std::to_string(count++)));
      if (argument.result) ending += fmt::format("sl_move(&{}, {});\n", lent, part);
      return lent + ".memory.data";
    });
  }

  void perform(const Compute &compute) override {
    Block block = out_.lowered.host_blocks[compute.block];
    std::string status;
    rewrite_expressions(block, [&](const Expr &root) {
      return rewrite(root, [&](const Expr &e) {
        if (e->op != Op::Load) return e;
        if (status.empty()) status = namer_.claim(compute.var->name + "_status");
        const Type type = plan_.buffer_of(e->array).type;
        Exprs arguments{verbatim("&" + status, namer_), verbatim("&" + array_of(e->array), namer_)};
        llvm::append_range(arguments, e->args);
        return cast(e->type, member(intrinsic("sl_fetch", Type::Void, arguments),
                                    fmt::format("as_{}", name_of(type)), type));
      });
    });
    if (!status.empty())
      out_.line("sl_status {} = {};", status, out_.context.backend.standalone.success);
    out_.text += printer_.statements(block);
    if (!status.empty()) out_.attempt("{}", status);
  }

  /// A kernel's argument for an sl_memory.
  [[nodiscard]] std::string address_of(const std::string &memory) const {
    return has_handles() ? fmt::format("SL_MEMORY({})", memory) : memory + ".data";
  }

  std::string declare_region(const std::string &name, const std::string &key,
                             const std::string &use, const std::string &bytes) {
    std::string own = namer_.claim(name);
    out_.line("const sl_memory {} = {};", own, region(key, use, bytes));
    return own;
  }

  std::string counters() {
    const std::string memory =
        declare_region("counters", "counters", "counts of finished blocks", "SL_COUNTER_BYTES");
    out_.attempt("cudaMemsetAsync({0}.data, 0, SL_COUNTER_BYTES, {0}.stream)", memory);
    return address_of(memory);
  }

  /// `key` tells a kernel's tables apart.
  std::string table(const KernelParameter &parameter, const std::string &key) {
    const TableLayout &table = parameter.table;
    if (target().is_gpu) {
      const std::string &whole = namer_.name_of(table.constant);
      remark(fmt::format("{} would not fit in constant memory.", table.constant->name));
      const std::string copy = declare_region(table.constant->name + "_copy", key,
                                              table.constant->name, "sizeof " + whole);
      out_.attempt("sl_upload({0}, {1}, sizeof {1})", copy, whole);
      return address_of(copy);
    }
    const Array &array = program_[table.array];
    const std::string whole = table.constant ? "" : array_of(table.array);
    Memory memory{whole + ".memory.data"};
    for (size_t axis = 0; axis < array.rank(); axis++) {
      memory.extents.push_back(fmt::format("(int32_t){}.extent[{}]", whole, axis));
      memory.strides.push_back(fmt::format("{}.stride[{}]", whole, axis));
    }
    int64_t entries = 1;
    for (const TableLayout::Axis &axis : table.axes) entries *= axis.count;
    // Each table fills whole vectors, with at most two bytes an entry.
    const int64_t bytes = entries / table.entries * 2 * (table.entries + hvx_vector_bytes);
    std::string name = namer_.claim(parameter.what.var->name);
    remark(fmt::format("Put {} in the order that vector instructions want.", array.name));
    const std::string source = table_source(table, name, memory, "SL_ALWAYS_CHANGES");
    out_.line("const sl_hvx_table {} = sl_hvx_lay_out({}, &{});", name,
              region(key, array.name, std::to_string(bytes)), source);
    return name;
  }

  /// `arrays` has the names of the sl_arrays that stand for buffers in this launch.
  [[nodiscard]] std::string array_argument(const KernelParameter &parameter,
                                           const std::map<size_t, std::string> &arrays) const {
    const auto own = arrays.find(parameter.buffer);
    const auto given = [&] {
      return names_.arrays.at(plan_.buffers[parameter.buffer].parameter.value_or(0));
    };
    if (parameter.source == Source::Stride)
      return plain((parameter.what.var->type == Type::I64 ? "" : "(int32_t)") +
                   (own != arrays.end() ? fmt::format("{}.stride[{}]", own->second, parameter.axis)
                                        : given().second[parameter.axis]));
    if (own != arrays.end()) return address_of(own->second + ".memory");
    // CUDA has its own type for halves, and a kernel of `c` takes bools as bytes.
    const Type type = parameter.what.var->type;
    const bool is_cast = type != plan_.buffers[parameter.buffer].type ||
                         (type == Type::F16 && target().id == Target::Id::Cuda);
    return plain((is_cast ? "(void *)" : "") + given().first);
  }

  [[nodiscard]] std::string plain(const std::string &value) const {
    return fmt::format(fmt::runtime(out_.context.backend.argument), value);
  }

  /// Returns what must follow the launch.
  std::string borrow_words(const Kernel &kernel, std::map<size_t, std::string> &arrays) {
    std::string ending;
    for (const auto &[i, parameter] : llvm::enumerate(kernel.parameters)) {
      if (!parameter.is_swapped_by_words) continue;
      const Buffer &buffer = plan_.buffers[parameter.buffer];
      if (!buffer.parameter && !buffer.is_swapped) continue;
      const std::string &own = out_.buffers.at(parameter.buffer);
      const std::string &words = arrays[parameter.buffer] = namer_.claim(buffer.name + "_words");
      remark(
          fmt::format("Atomics work on whole words, which the caller's memory for {} may not be.",
                      buffer.name));
      out_.line("const sl_array {} = sl_dense_like(&{}, {});", words, own,
                region_for(parameter.buffer, "words " + std::to_string(i)));
      out_.attempt("sl_assign(&{}, &{})", words, own);
      ending += fmt::format("SL_TRY(sl_assign(&{}, &{}));\n", own, words);
    }
    return ending;
  }

  void declare_lines(LaunchText &text) {
    const Kernel &kernel = text.kernel;
    const bool has_lines =
        std::ranges::count(kernel.parameters, Source::LineBuffer, &KernelParameter::source) != 0;
    if (!has_lines) return;
    const bool is_shared_out = !kernel.is_serial && !text.is_one_tile();
    const std::string bytes =
        target().selects_vectors ? fmt::format("{} + 2 * SL_HVX_LINE_MARGIN", text.line_bytes)
        : is_shared_out          ? fmt::format("sl_times({}, SL_MOST_THREADS)", kernel.line_bytes)
                                 : std::to_string(kernel.line_bytes);
    out_.line("char *{} = (char *){}.data{};", text.lines = namer_.claim(kernel.prefix + "lines"),
              region("kernels", "line buffers", bytes),
              target().selects_vectors ? " + SL_HVX_LINE_MARGIN" : "");
    const Namer::Scope loop(namer_);
    text.own_lines = namer_.claim("own_lines");
  }

  void enqueue(const LaunchText &text) {
    const std::string arguments = argument_list(text.arguments);
    if (has_handles()) {
      out_.line("const sl_opencl_value {}[] = {{{}}};", text.local, arguments);
      out_.attempt("sl_launch({}, \"{}\", {}, {}, {}, {})", names_.program, text.name, text.tiles,
                   names_.queue, text.local, text.arguments.size());
    } else if (target().is_gpu) {
      out_.attempt("sl_launch({}, {}, {}, {}, {})", text.name, text.tiles, text.threads,
                   names_.queue, arguments);
    } else if (target().is_plain_c()) {
      out_.text += tiles_on_threads(text);
    } else if (text.is_one_tile()) {
      out_.line("{}({});", text.name, arguments);
    } else {
      out_.line("for (int32_t {0} = 0; {0} < {1}; {0}++) {{\n{2}({3});\n}}", text.local, text.tiles,
                text.name, arguments);
    }
  }

  void launch(const Group &group, const Kernel &kernel, std::string &scratch) override {
    out_.text += printer_.statements(kernel.preamble);
    if (kernel.scratch_bytes)
      scratch = declare_region(
          kernel.prefix + "parts", "kernels", "parts of reductions",
          std::to_string(static_cast<int64_t>(range_of_entry(kernel.scratch_bytes).hi)));
    LaunchText text = start_launch(group, kernel);
    std::map<size_t, std::string> arrays = out_.buffers;
    const std::string ending = borrow_words(kernel, arrays);
    if (!text.is_one_tile())
      out_.line("const int64_t {} = {};", text.tiles, out_.value(kernel.tiles));
    declare_lines(text);
    for (const auto &[i, parameter] : llvm::enumerate(kernel.parameters)) {
      std::string &argument = text.arguments.emplace_back("0");
      switch (parameter.source) {
        case Source::Data:
        case Source::Stride: argument = array_argument(parameter, arrays); break;
        case Source::Entry: argument = plain(entry_argument(parameter, false)); break;
        case Source::Scratch: argument = address_of(scratch); break;
        case Source::Counters: argument = counters(); break;
        case Source::Table: argument = table(parameter, "table " + std::to_string(i)); break;
        case Source::LineBuffer: argument = "(void *)" + line_address(parameter, text.lines); break;
        case Source::Tile: argument = text.is_one_tile() ? "0" : text.local; break;
        case Source::Worker: argument = "(sl_hvx_worker){0}"; break;
      }
    }
    enqueue(text);
    out_.text += ending;
  }

  const StandaloneNames &names_;
  ScratchNeeds needs_;
  std::map<std::string, size_t> numbers_;
  /// The temporaries that are declared before the body.
  std::set<size_t> declared_;
};

}  // namespace

ScratchNeeds write_standalone_body(HostText &out, const StandaloneNames &names) {
  return ScratchWriter(out, names).run();
}

}  // namespace sluice
