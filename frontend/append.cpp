// The points are laid out in rows. Each row's tests are packed into words, and two running totals
// of the words' bits, along each row and then down the rows, give every point its place in the
// list.
#include "frontend/append.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

#include "frontend/assignment.h"
#include "frontend/entry_values.h"
#include "frontend/slices.h"
#include "ir/linear.h"
#include "ir/print.h"
#include "ir/value_ranges.h"

namespace sluice {
namespace {

constexpr int64_t word_bits = 32;
/// A single range is cut into rows of this many points.
constexpr int64_t row_points = 4096;
/// A bound that only a type gives is taken if it is no more than this.
constexpr long double most_numeric_bound = 1 << 16;

Expr add(const Expr &a, const Expr &b) { return to_wrapping_expr(linearize(a) + linearize(b)); }
Expr times(const Expr &a, int64_t factor) { return to_wrapping_expr(linearize(a) * factor); }
Expr pieces_of(const Expr &count, int64_t size) {
  return fold(make(Op::Div, {add(count, integer(size - 1)), integer(size)}));
}
Expr all_of(const Exprs &tests) {
  return tests.empty() ? integer(1, Type::Bool) : join(Op::And, tests);
}
Var index_named(std::string name) {
  return make_var(std::move(name), Type::I32, {0, max_extent - 1});
}

class Appender {
 public:
  Appender(const ast::Statement &source, Scope &scope, Builder &builder)
      : source_(source),
        target_(source.targets[0]),
        scope_(scope),
        builder_(builder),
        program_(builder.program) {}

  void run() {
    ArraySymbol &list = scope_.assignable(target_.name);
    ArraySymbol &count = counter(list.id);
    check_points(list.id);
    name_ = program_[list.id].name;
    if (ranges_.empty()) {
      list.id = store_rows(list.id, {}, filter_, element(count.id, {}), values_);
      count.id = counted(count.id, cast(Type::I32, filter_));
      return;
    }
    lay_out_rows();
    const ArrayId words = pack_tests();
    const Var row = index_named(row_name_);
    const ArrayId before =
        running_total("_before", {row}, "word", words_in_row_, [&](const Expr &word) {
          return cast(Type::I32, make(Op::Popcount, {element(words, {value_of(row), word})}));
        });
    const ArrayId above = running_total("_above", {}, row_name_, rows_, [&](const Expr &each) {
      return element(before, {each, words_in_row_});
    });
    list.id = scatter(list.id, count.id, words, before, above);
    count.id = counted(count.id, element(above, {rows_}));
  }

 private:
  [[nodiscard]] Expr element(ArrayId id, Exprs indices) const {
    return located_read(program_, id, std::move(indices), Op::Read, source_.span);
  }

  ArraySymbol &counter(ArrayId list) {
    const bool is_plain = source_.targets.size() == 1 && !source_.update &&
                          target_.args.size() == 1 && target_.args[0].kind == ast::Expr::Kind::Name;
    if (!is_plain)
      throw InputError(Code::Syntax, target_.span,
                       fmt::format("'append' needs a counter, as in 'append {}[count] = ...'",
                                   target_.name.text));
    if (program_[list].rank() != 1 && program_[list].rank() != 2)
      throw InputError(Code::BadShape, target_.span,
                       "a list has rank 1, or rank 2 with a row for each point");
    const ast::Name &name = target_.args[0].name;
    ArraySymbol *count = scope_.names_data(name) ? &scope_.assignable(name) : nullptr;
    if (count == nullptr || program_[count->id].rank() != 0 ||
        program_[count->id].type != Type::I32)
      throw InputError(Code::WrongType, name.span,
                       fmt::format("a list's counter is an i32 that can be assigned; declare it as "
                                   "'var {0}: i32;' or 'out {0}: i32'",
                                   name.text));
    return *count;
  }

  void check_points(ArrayId list) {
    const auto names = scope_.block();
    const auto pointwise = scope_.use_host(nullptr);
    for (const ast::Expr &range : source_.ranges) ranges_.push_back(scope_.declare_range(range));
    filter_ = source_.filter ? scope_.condition(*source_.filter) : integer(1, Type::Bool);
    const ast::Expr &value = source_.definition.value;
    const Exprs shape = program_[list].shape;
    const bool has_parts =
        value.kind == ast::Expr::Kind::Tuple || shape.size() == 1 || !as_integer(shape[1]);
    const size_t own =
        value.kind == ast::Expr::Kind::Tuple && shape.size() == 2 ? value.args.size() : 1;
    for (const Value &part :
         scope_.parts_of(value, has_parts ? own : static_cast<size_t>(shape[1]->value.integer)))
      values_.push_back(stored_as(part, program_[list].type));
    if (shape.size() == 2)
      builder_.require_same_shape(
          {shape[1]}, {integer(std::ssize(values_))},
          fmt::format("a row of {} has {} elements, but gets {}", target_.name.text,
                      describe(shape[1]), values_.size()),
          value.span);
  }

  /// An entry value that `e` never passes, or null.
  [[nodiscard]] Expr bound_of(const Expr &e, bool is_upper) const {
    if (is_entry_value(e)) return e;
    const auto range = std::ranges::find_if(
        ranges_, [&](const ReductionRange &each) { return is_ref(e, each.var); });
    if (range != ranges_.end())
      return bound_of(expand(program_, is_upper ? add(range->end, integer(-1)) : range->start),
                      is_upper);
    if (e->op == Op::Add || e->op == Op::Sub || e->op == Op::Min || e->op == Op::Max) {
      const Expr a = bound_of(e->args[0], is_upper);
      const Expr b = bound_of(e->args[1], is_upper == (e->op != Op::Sub));
      if (a && b) return fold(make(e->op, {a, b}));
      if ((a || b) && e->op == (is_upper ? Op::Min : Op::Max)) return a ? a : b;
    }
    const Range values = Ranges(program_).of(e);
    const long double bound = is_upper ? values.hi : values.lo;
    return std::abs(bound) <= most_numeric_bound ? integer(static_cast<Int128>(bound)) : nullptr;
  }

  /// The most points that the range can have.
  Expr most_points(const ReductionRange &range, const Span &span) {
    if (const std::optional<int64_t> count = range.count()) return integer(*count);
    const Expr start = bound_of(expand(program_, range.start), false);
    const Expr end = bound_of(expand(program_, range.end), true);
    if (!start || !end)
      throw InputError(Code::NotEntryValue, span,
                       "'append' must know on entry how long a range can be; limit it by a size, "
                       "as in '0..min(count, N)'");
    return extent_of({nullptr, start, end, range.step}, program_, span);
  }

  /// The source's own, if the axis is one of its ranges as it stands.
  [[nodiscard]] std::string name_along(size_t axis, const std::string &otherwise) const {
    const bool is_own =
        ranges_.size() == 2 && is_integer_value(ranges_[axis].start, 0) && ranges_[axis].step == 1;
    return is_own ? ranges_[axis].var->name : otherwise;
  }

  void lay_out_rows() {
    for (const auto &[range, source] : llvm::zip(ranges_, source_.ranges))
      counts_.push_back(most_points(range, source.span));
    builder_.require_extents(counts_, "a range of the append", source_.span);
    const bool is_cut = counts_.size() == 1;
    rows_ = is_cut ? pieces_of(counts_[0], row_points) : counts_[0];
    for (size_t i = 1; i + 1 < counts_.size(); i++)
      rows_ = cast(Type::I32,
                   fold(make(Op::Mul, {cast(Type::I64, rows_), cast(Type::I64, counts_[i])})),
                   Op::SatCast);
    columns_ = is_cut ? fold(make(Op::Min, {counts_[0], integer(row_points)})) : counts_.back();
    words_in_row_ = pieces_of(columns_, word_bits);
    row_name_ = name_along(0, "row");
  }

  /// The values of the ranges' variables at a row and a column, and the tests that it is a point.
  struct Point {
    std::vector<Var> vars;
    Exprs values;
    Exprs tests;

    [[nodiscard]] Expr at(const Expr &e) const { return substitute(e, vars, values); }
  };

  [[nodiscard]] Point point_at(Expr row, const Expr &column) const {
    Exprs positions(counts_.size(), column);
    for (size_t i = counts_.size() - 1; i-- > 1;) {
      positions[i] = make(Op::Mod, {row, counts_[i]});
      row = make(Op::Div, {row, counts_[i]});
    }
    positions[0] = counts_.size() == 1 ? add(times(row, row_points), column) : row;
    Point point;
    for (const auto &[range, position] : llvm::zip(ranges_, positions)) {
      const Expr value = add(point.at(range.start), times(position, range.step));
      const bool fills_axis =
          counts_.size() == 2 && is_entry_value(range.start) && is_entry_value(range.end);
      if (counts_.size() == 1 && range.step > 1)
        point.tests.push_back(make(Op::Lt, {position, counts_[0]}));
      if (!fills_axis) point.tests.push_back(make(Op::Lt, {value, point.at(range.end)}));
      point.vars.push_back(range.var);
      point.values.push_back(value);
    }
    return point;
  }

  ArrayId add_stage(const std::string &suffix, Exprs shape, std::vector<Var> indices,
                    const Expr &definition) {
    builder_.require_extents(shape, name_ + suffix, source_.span);
    return builder_.define({.name = name_ + suffix,
                            .type = definition->type,
                            .shape = std::move(shape),
                            .indices = std::move(indices),
                            .definition = definition,
                            .span = source_.span});
  }

  ArrayId pack_tests() {
    const std::vector tested{index_named(row_name_), index_named(name_along(1, "column"))};
    Point point = point_at(value_of(tested[0]), value_of(tested[1]));
    point.tests.push_back(point.at(filter_));
    const ArrayId passes =
        add_stage("_passes", {rows_, columns_}, tested, cast(Type::U8, all_of(point.tests)));
    program_[passes].borders.assign(2, {Op::Inside, integer(0, Type::U8)});
    program_[passes].reason_to_store =
        "its points are tested side by side, before they are counted";

    const std::vector packed{index_named(row_name_), index_named("word")};
    const Var bit = make_counter("bit", 0, word_bits - 1);
    const Expr own = cast(
        Type::U32, element(passes, {value_of(packed[0]),
                                    add(times(value_of(packed[1]), word_bits), value_of(bit))}));
    const ArrayId words = add_stage("_bits", {rows_, words_in_row_}, packed,
                                    reduce(Reduction::Sum, {{bit, integer(0), integer(word_bits)}},
                                           make(Op::Shl, {own, value_of(bit)}), source_.span));
    program_[words].reason_to_store = "its bits are counted, and then each is given its place";
    return words;
  }

  /// An array whose last axis has, at `i`, the sum of the terms before `i`. Any other is along the
  /// rows.
  ArrayId running_total(const std::string &suffix, const std::vector<Var> &row,
                        const std::string &name, const Expr &count, const Rewriter &term) {
    Exprs shape(row.size(), rows_);
    shape.push_back(add(count, integer(1)));
    const ArrayId zeros = add_stage(suffix, shape, implicit_indices(shape.size()), integer(0));
    const ArrayId total = program_.add(builder_.next_version(zeros, Array::Kind::Merge));
    builder_.emit(Carry{zeros, total});
    Loop loop{Ranges(program_).counter_for(name, integer(0), count), integer(0), count};
    loop.body = builder_.collect(nullptr, [&] {
      Exprs point = values_of(row);
      point.push_back(value_of(loop.counter));
      const Expr sum = make(Op::Add, {element(total, point), term(point.back())});
      point.back() = add(point.back(), integer(1));
      std::vector<ReductionRange> rows;
      if (!row.empty()) rows.push_back({row[0], integer(0), rows_});
      Array next = builder_.next_version(total, Array::Kind::Update);
      next.base = total;
      next.definition =
          reduce(Reduction::Each, rows, store(Op::Store, point, sum, Reduction::Each, source_.span),
                 source_.span);
      builder_.emit(Carry{builder_.define(std::move(next)), total});
    });
    builder_.emit(std::move(loop));
    return total;
  }

  /// The parts of the filter that may be what keeps an index of the values in range.
  [[nodiscard]] Exprs guards_of_values() const {
    Exprs in_indices;
    for_each_node(tuple(values_), [&](const Expr &e) {
      if (is_read(e))
        for_each_node(tuple(e->args), [&](const Expr &node) { in_indices.push_back(node); });
    });
    const auto is_in_index = [&](const Expr &e) {
      return is_read(e) &&
             std::ranges::any_of(in_indices, [&](const Expr &node) { return equal(node, e); });
    };
    Exprs guards = terms_of(Op::And, filter_);
    std::erase_if(guards, [&](const Expr &test) {
      return in_indices.empty() || test->op == Op::Constant ||
             (contains(expand(program_, test), is_read) && !contains(test, is_in_index));
    });
    return guards;
  }

  ArrayId scatter(ArrayId list, ArrayId count, ArrayId words, ArrayId before, ArrayId above) {
    Ranges known(program_);
    const Var row = known.counter_for(row_name_, integer(0), rows_);
    const Var word = known.counter_for("word", integer(0), words_in_row_);
    const Var bit = make_var("bit", Type::I32, {0, word_bits - 1});
    const Exprs place = values_of({row, word});
    const Expr bits = element(words, place);
    const Expr used = make(Op::Sub, {integer(word_bits), cast(Type::I32, make(Op::Clz, {bits}))});
    const Expr own = make(Op::Shl, {integer(1, Type::U32), value_of(bit)});
    const Expr earlier =
        make(Op::Popcount, {make(Op::BitAnd, {bits, make(Op::Sub, {own, integer(1, Type::U32)})})});
    const Expr position = join(Op::Add, {element(count, {}), element(above, {place[0]}),
                                         element(before, place), cast(Type::I32, earlier)});

    const Expr column = add(times(place[1], word_bits), value_of(bit));
    Point point = point_at(place[0], column);
    // Every point with a bit passes these, but bounds analysis must see that.
    if (point.tests.empty()) point.tests.push_back(make(Op::Lt, {column, columns_}));
    for (const Expr &guard : guards_of_values()) point.tests.push_back(point.at(guard));
    point.tests.insert(point.tests.begin(),
                       make(Op::Ne, {make(Op::BitAnd, {bits, own}), integer(0, Type::U32)}));
    return store_rows(
        list,
        {{row, integer(0), rows_}, {word, integer(0), words_in_row_}, {bit, integer(0), used}},
        all_of(point.tests), position, point.at(tuple(values_))->args);
  }

  ArrayId store_rows(ArrayId list, std::vector<ReductionRange> ranges, const Expr &condition,
                     const Expr &row, const Exprs &values) {
    Exprs point{row};
    Expr value = values.back();
    if (program_[list].rank() == 2) {
      const Var part = make_counter("part", 0, std::ssize(values) - 1);
      ranges.push_back({part, integer(0), integer(std::ssize(values))});
      point.push_back(value_of(part));
      for (int64_t i = std::ssize(values) - 1; i-- > 0;)
        value = make(Op::Select, {make(Op::Eq, {value_of(part), integer(i)}),
                                  values[static_cast<size_t>(i)], value});
    }
    Array next = builder_.next_version(list, Array::Kind::Update);
    next.base = list;
    next.comment = source_.definition.comment;
    next.has_distinct_targets = true;
    next.definition = reduce(Reduction::Each, ranges,
                             scatter_if(is_integer_value(condition, 1) ? nullptr : condition, point,
                                        value, Reduction::Each, source_.span),
                             source_.span);
    return builder_.define(std::move(next));
  }

  ArrayId counted(ArrayId count, const Expr &more) {
    Array next = builder_.next_version(count);
    next.definition = make(Op::Add, {element(count, {}), substitute(more, {}, {})});
    return builder_.define(std::move(next));
  }

  const ast::Statement &source_;
  const ast::Expr &target_;
  Scope &scope_;
  Builder &builder_;
  Program &program_;
  std::string name_;
  std::vector<ReductionRange> ranges_;
  Expr filter_;
  Exprs values_;
  /// The most points of each range.
  Exprs counts_;
  Expr rows_;
  Expr columns_;
  Expr words_in_row_;
  std::string row_name_;
};

}  // namespace

void check_append(const ast::Statement &source, Scope &scope, Builder &builder) {
  Appender(source, scope, builder).run();
}

}  // namespace sluice
