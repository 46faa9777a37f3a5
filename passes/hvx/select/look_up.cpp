#include "passes/hvx/select/look_up.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/MathExtras.h>

namespace sluice::hvx {
namespace {

constexpr int64_t page_entries = 256;
constexpr int64_t most_vlut_entries = 4 * page_entries;
constexpr int64_t most_gathered_entries = 65536;
constexpr int most_gathers = 24;

class LookUp {
 public:
  LookUp(Workspace &workspace, Selector &selector, const Expr &load,
         llvm::function_ref<Lanes()> along_row)
      : workspace_(workspace),
        selector_(selector),
        writer_(selector.writer),
        load_(load),
        array_(workspace.program[load->array]),
        bytes_(workspace.element_bytes(load->array)),
        along_row_(along_row) {}

  Lanes run() {
    if (bytes_ < workspace_.unit) throw NeedsByteLanes();
    if (bytes_ > 2) return gather("its elements are wider than 16 bits");
    if (workspace_.builder.writes_memory_of(load_->array))
      return gather("the kernel also writes it");
    if (!find_layout()) return gather("its indices are not bounded by a small constant");
    const bool lasts = layout_.is_kept || layout_.constant;
    if (layout_.entries <= (lasts ? most_vlut_entries : page_entries)) return by_vlut();
    // Laying out so many entries costs more than it saves in one call.
    if (!is_integer_value(table_number_, 0) || !lasts)
      return gather(
          fmt::format("vlut takes {} entries, and it has {}", most_vlut_entries, layout_.entries));
    layout_.is_gathered = true;
    workspace_.warn(writer_.subject.stage,
                    fmt::format("reads {} one element at a time unless the caller lends VTCM, "
                                "because vlut takes {} entries, and it has {}",
                                array_.name, most_vlut_entries, layout_.entries));
    Lanes lanes;
    for (const Expr &index : selector_.select(index_, 2))
      lanes.push_back(intrinsic("sl_hvx_look_up", Type::Vector,
                                {workspace_.table(layout_), workspace_.worker(), index}));
    return writer_.narrow(lanes, bytes_);
  }

 private:
  /// Indices that are the same in all lanes choose a table, and the others an entry.
  bool find_layout() {
    layout_.array = load_->array;
    if (array_.kind == Array::Kind::Table) {
      layout_.constant = workspace_.builder.memory_of(load_->array);
    } else {
      const Buffer &buffer = workspace_.builder.plan().buffer_of(load_->array);
      layout_.is_kept = buffer.is_cached || (array_.kind == Array::Kind::Input &&
                                             !workspace_.is_ever_written(load_->array));
    }
    int64_t all_entries = 1;
    for (const bool varies : {false, true}) {
      Linear position;
      for (const auto &[axis, index] : llvm::enumerate(load_->args)) {
        if (selector_.values.varies(index) != varies) continue;
        const Range range = selector_.range_of(index);
        const auto first = static_cast<int64_t>(std::max(range.lo, 0.0L));
        const auto last =
            static_cast<int64_t>(std::min(range.hi, selector_.range_of(array_.shape[axis]).hi - 1));
        const int64_t count = last - first + 1;
        all_entries *= count;
        if (count < 1 || all_entries > most_gathered_entries) return false;
        layout_.axes.push_back({axis, first, count});
        if (varies) layout_.entries *= count;
        const bool needs_clamp = !varies && !range.within(Range::between(first, last));
        const Expr own =
            needs_clamp ? make(Op::Min, {make(Op::Max, {index, integer(first)}), integer(last)})
                        : index;
        position = position * count + (count == 1 ? Linear() : linearize(own) - first);
      }
      (varies ? index_ : table_number_) = to_wrapping_expr(position);
    }
    return layout_.entries > 1;
  }

  /// Halfwords are looked up as two tables of bytes. That takes as many instructions as vlut16
  /// would, and leaves the shift unit free for the indices.
  Lanes by_vlut() {
    if (workspace_.unit > 1) throw NeedsByteLanes();
    const std::string name = writer_.subject.name;
    const Expr index = writer_.share(name + "_index", selector_.select(index_, 1)[0]);
    if (layout_.entries > page_entries) {
      const Lanes whole = writer_.named(name + "_place", selector_.select(index_, 2));
      page_ = writer_.share(name + "_page", pack(whole, "Vb_vshuffo_VbVb")[0]);
    }
    if (bytes_ == 1) return find_bytes(name + "_found", "", index, 0);
    const Lanes low = find_bytes(name + "_low", "_low", index, 0);
    const Lanes high = find_bytes(name + "_high", "_high", index, 1);
    return {each("Vb_vshuffe_VbVb", {high, low})[0], each("Vb_vshuffo_VbVb", {high, low})[0]};
  }

  /// Each instruction matches the indices of one segment of the table.
  Lanes find_bytes(const std::string &name, const std::string &half, const Expr &index, int byte) {
    constexpr int64_t segment_entries = 32;
    const int64_t vectors = llvm::divideCeilSigned(layout_.entries, hvx_vector_bytes);
    if (page_) {
      const Expr first =
          selector_.scalar(array_.name + "_vector",
                           to_exact_expr(linearize(table_number_) * vectors * bytes_ + byte));
      workspace_.vector_stages[writer_.subject.stage].instructions.insert("vlut32or");
      return writer_.named(name, {intrinsic("sl_hvx_pick_entries", Type::Vector,
                                            {workspace_.table(layout_), first, integer(bytes_),
                                             integer(layout_.entries), index, page_})});
    }
    Lanes found;
    for (int64_t segment = 0; segment * segment_entries < layout_.entries; segment++) {
      const int64_t vector = segment * segment_entries / hvx_vector_bytes;
      const Expr number =
          to_exact_expr((linearize(table_number_) * vectors + vector) * bytes_ + byte);
      const Expr entries = writer_.share(
          fmt::format("{}{}{}", array_.name, half.empty() ? "_entries" : half,
                      vectors == 1 ? "" : fmt::format("_from{}", vector * hvx_vector_bytes)),
          intrinsic(
              "sl_hvx_entries", Type::Vector,
              {workspace_.table(layout_), selector_.scalar(array_.name + "_vector", number)}));
      Exprs args = found;
      args.insert(args.end(), {index, entries, integer(segment)});
      writer_.accumulate(
          name, found,
          {instruction(found.empty() ? "Vb_vlut32_VbVbI" : "Vb_vlut32or_VbVbVbI", args)});
    }
    return found;
  }

  /// Lanes beyond the row, or that a guard rules out, have any index. So each is clamped.
  Lanes gather(const std::string &reason) {
    if (Lanes lanes = along_row_(); !lanes.empty()) return lanes;
    // A window of them is slower than scalar code.
    if (selector_.is_in_loop() || workspace_.gathers == most_gathers)
      throw Obstacle{
          fmt::format("its reduction reads {} at places that are not side by side", array_.name),
          writer_.subject.stage};
    workspace_.gathers++;
    const bool may_copy =
        workspace_.group.output().has_lanes() && !workspace_.builder.writes_memory_of(load_->array);
    workspace_.warn(
        writer_.subject.stage,
        fmt::format(
            "reads {} one element at a time{}, because the places are not side by side and {}",
            array_.name, may_copy ? " unless the caller lends VTCM" : "", reason));
    return writer_.narrow(writer_.named(gathered_name(), may_copy ? through_patch() : one_by_one()),
                          bytes_);
  }

  [[nodiscard]] std::string gathered_name() const { return array_.name + "_gathered"; }

  Expr last_along(size_t axis) {
    const Expr extent = workspace_.extent(load_->array, axis);
    return fold(make(Op::Max, {fold(make_exact(Op::Sub, {extent, integer(1)})), integer(0)}));
  }

  Lanes clamped_index(size_t axis) {
    const Expr &index = load_->args[axis];
    const bool is_clamp = index->op == Op::ClampIndex && equal(index->args[1], array_.shape[axis]);
    const std::string last =
        array_.name + (axis + 1 == array_.rank() ? "_last_column" : "_last_row");
    return each("Vw_vmin_VwVw",
                {each("Vw_vmax_VwVw", {selector_.select(is_clamp ? index->args[0] : index, 4),
                                       writer_.splat(integer(0), 4)}),
                 writer_.splat(selector_.scalar(last, last_along(axis)), 4)});
  }

  /// In elements, for the axes from `first` on.
  Lanes offsets_from(size_t first) {
    Lanes offsets;
    for (size_t axis = first; axis < array_.rank(); axis++) {
      Lanes term = clamped_index(axis);
      if (axis + 1 < array_.rank()) {
        term = writer_.named(gathered_name() + "_index", term);
        const Lanes stride = writer_.splat(stride_of(axis), 4);
        term = writer_.named(
            gathered_name() + "_start",
            each("Vw_vmpyieacc_VwVwVuh", {each("Vw_vmpyieo_VhVh", {term, stride}), term, stride}));
      }
      offsets = offsets.empty() ? term : each("Vw_vadd_VwVw", {offsets, term});
    }
    return offsets;
  }

  /// Whether the array has elements, or null if it must.
  Expr has_elements(bool is_guarded) {
    Exprs tests;
    for (size_t axis = 0; is_guarded && axis < array_.rank(); axis++) {
      const Expr extent = workspace_.extent(load_->array, axis);
      if (selector_.range_of(extent).lo < 1) add_unique(tests, make(Op::Gt, {extent, integer(0)}));
    }
    return tests.empty() ? nullptr : join(Op::And, tests);
  }

  Expr start(bool is_guarded) {
    const Expr first = address(workspace_.builder.memory_of(load_->array), {});
    const Expr test = has_elements(is_guarded);
    return test ? make(Op::Select, {test, first, intrinsic("sl_hvx_nothing", Type::Pointer, {})})
                : first;
  }

  Lanes one_by_one() {
    Lanes lanes;
    for (const Expr &part : writer_.named(gathered_name() + "_offsets", offsets_from(0)))
      lanes.push_back(
          intrinsic("sl_hvx_gather", Type::Vector, {start(load_->guards), part, integer(bytes_)}));
    return lanes;
  }

  /// The axes from `first` on make a row, if there are no gaps between their elements.
  Var patch_for(size_t first, bool has_rows) {
    Var &state = workspace_.patches[{load_->array, 2 * first + (has_rows ? 1 : 0)}];
    if (state) return state;
    state = workspace_.add_lines(array_.name + "_patch", {1});
    Expr width = workspace_.extent(load_->array, array_.rank() - 1);
    Exprs tests;
    if (const Expr test = has_elements(true)) tests.push_back(test);
    for (size_t axis = array_.rank() - 1; axis-- > first;) {
      tests.push_back(fold(make(Op::Eq, {stride_of(axis), width})));
      width = fold(make(Op::Mul, {width, workspace_.extent(load_->array, axis)}));
    }
    std::erase_if(tests, [](const Expr &test) { return is_integer_value(test, 1); });
    if (!tests.empty()) width = make(Op::Select, {join(Op::And, tests), width, integer(0)});
    Block &setup = workspace_.builder.kernel().body;
    const Expr plane = declare_record(
        setup, array_.name + "_plane", "sl_hvx_plane",
        tuple({field("start", start(true)),
               field("height", has_rows ? workspace_.extent(load_->array, first - 1) : integer(1)),
               field("width", width), field("stride", has_rows ? stride_of(first - 1) : integer(0)),
               field("element_bytes", integer(bytes_))}));
    setup.emplace_back(Evaluate{intrinsic("sl_hvx_start_patch", Type::Void,
                                          {address(state, {}), workspace_.worker(),
                                           integer(std::ssize(workspace_.patches) - 1), plane})});
    return state;
  }

  /// The first axis that varies from lane to lane is that of the rows, unless it is the last.
  Lanes through_patch() {
    size_t first = 0;
    Expr offset = integer(0);
    for (; !selector_.values.varies(load_->args[first]); first++) {
      const Expr index = fold(make(
          Op::Min, {fold(make(Op::Max, {load_->args[first], integer(0)})), last_along(first)}));
      const Expr term = make(Op::Mul, {index, stride_of(first)});
      offset = first == 0 ? term : make(Op::Add, {offset, term});
    }
    offset = selector_.scalar(array_.name + "_offset", offset);
    const bool has_rows = first + 1 < array_.rank();
    workspace_.has_patch_of_rows = workspace_.has_patch_of_rows || has_rows;
    const Lanes rows = has_rows ? writer_.named(array_.name + "_rows", clamped_index(first++))
                                : writer_.splat(integer(0), 4);
    const Lanes columns = writer_.named(array_.name + "_columns", offsets_from(first));
    const Expr state = address(patch_for(first, has_rows), {});
    Exprs args{state, offset};
    for (const Lanes &indices : {rows, columns}) {
      for (const char *extreme : {"Vw_vmin_VwVw", "Vw_vmax_VwVw"}) {
        Expr all = indices[0];
        for (const Expr &part : llvm::drop_begin(indices))
          all = equal(all, part) ? all : instruction(extreme, {all, part});
        args.push_back(all);
      }
    }
    // Each read asks anew, since another may have moved the patch.
    const Expr is_covered = declare(writer_.block(), make_var(array_.name + "_is_near", Type::Bool),
                                    intrinsic("sl_hvx_cover", Type::Bool, args));
    workspace_.vector_stages[writer_.subject.stage].instructions.insert("vgather");
    Lanes lanes;
    for (const auto &[row, column] : llvm::zip(rows, columns))
      lanes.push_back(intrinsic("sl_hvx_gather_from", Type::Vector,
                                {state, is_covered, offset, row, column, integer(bytes_)}));
    return lanes;
  }

  [[nodiscard]] Expr stride_of(size_t axis) const {
    if (array_.kind != Array::Kind::Table) return workspace_.builder.stride_of(load_->array, axis);
    int64_t stride = 1;
    for (const Expr &extent : llvm::drop_begin(array_.shape, axis + 1))
      stride *= extent->value.integer;
    return integer(stride);
  }

  Workspace &workspace_;
  Selector &selector_;
  LaneWriter &writer_;
  const Expr &load_;
  const Array &array_;
  int bytes_;
  llvm::function_ref<Lanes()> along_row_;
  TableLayout layout_;
  Expr table_number_;
  Expr index_;
  /// The upper byte of each index, if there is one.
  Expr page_;
};

}  // namespace

Lanes look_up(Workspace &workspace, Selector &selector, const Expr &load,
              llvm::function_ref<Lanes()> along_row) {
  return LookUp(workspace, selector, load, along_row).run();
}

}  // namespace sluice::hvx
