#include "emit/report/graph_layout.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/MathExtras.h>

#include <algorithm>
#include <map>

namespace sluice {
namespace {

constexpr size_t most_columns = 7;
constexpr int node_height = 36;
constexpr int node_gap = 10;
constexpr int column_gap = 36;
constexpr int title_height = 32;
constexpr int padding = 14;
constexpr int lane_pitch = 9;

/// A node, its echo, or a place where its edges pass through a column.
struct Cell {
  enum class Kind : uint8_t { Node, Echo, Passage };

  Kind kind = Kind::Node;
  size_t node = 0;
  size_t column = 0;
  /// Cells of the column before.
  std::vector<size_t> inputs;
  Rectangle area;
};

struct Row {
  size_t box = 0;
  std::vector<std::vector<size_t>> columns;
  /// The cells of each node, from left to right.
  std::map<size_t, std::vector<size_t>> carriers;
  /// The lanes that start here.
  std::vector<size_t> exits;
  Rectangle area;
};

/// Takes one node to its echoes, either within its box or outside it.
struct Lane {
  size_t node = 0;
  bool leaves_box = false;
  size_t first_row = 0;
  size_t last_row = 0;
  size_t exit = 0;
  std::vector<size_t> echoes;
  /// From the inside out.
  int track = 0;
};

class Placer {
 public:
  explicit Placer(const std::vector<GraphNode> &nodes) : nodes_(nodes) {}

  GraphLayout run(const std::vector<int> &title_widths) {
    for (size_t box = 0; box < title_widths.size(); box++) fill_rows(box);
    for (size_t i = 0; i < lanes_.size(); i++) {
      Row &row = rows_[lanes_[i].first_row];
      lanes_[i].exit = reach(row, lanes_[i].node, row.columns.size() - 1);
      row.exits.push_back(i);
    }
    box_left_ = padding + lane_pitch * assign_tracks(true);
    row_left_ = box_left_ + padding + lane_pitch * assign_tracks(false);
    place_boxes(title_widths);
    for (const Row &row : rows_) draw(row);
    return std::move(layout_);
  }

 private:
  size_t add_cell(Row &row, Cell cell) {
    if (row.columns.size() <= cell.column) row.columns.resize(cell.column + 1);
    if (cell.kind != Cell::Kind::Passage)
      cell.area = {.width = nodes_[cell.node].width, .height = node_height};
    row.columns[cell.column].push_back(cells_.size());
    row.carriers[cell.node].push_back(cells_.size());
    cells_.push_back(std::move(cell));
    return cells_.size() - 1;
  }

  /// The cell that holds the node's value in `column`.
  size_t reach(Row &row, size_t node, size_t column) {
    const std::vector<size_t> &carriers = row.carriers.at(node);
    while (cells_[carriers.back()].column < column)
      add_cell(row,
               {Cell::Kind::Passage, node, cells_[carriers.back()].column + 1, {carriers.back()}});
    return carriers[column - cells_[carriers[0]].column];
  }

  void add_echo(size_t row, size_t node) {
    const size_t echo = add_cell(rows_[row], {Cell::Kind::Echo, node});
    if (!nodes_[node].box) return;
    const bool leaves_box = nodes_[node].box != rows_[row].box;
    auto lane = std::ranges::find_if(lanes_, [&](const Lane &each) {
      return each.node == node && each.leaves_box == leaves_box;
    });
    if (lane == lanes_.end()) lane = lanes_.insert(lane, {node, leaves_box, row_of_.at(node)});
    lane->last_row = std::max(lane->last_row, row);
    lane->echoes.push_back(echo);
  }

  /// Each node goes just before its first reader in the box, so that few edges are long.
  [[nodiscard]] std::map<size_t, size_t> depths_in(size_t box) const {
    std::map<size_t, size_t> depths;
    for (size_t node = 0; node < nodes_.size(); node++) {
      if (nodes_[node].box != box) continue;
      size_t &depth = depths[node];
      for (const size_t input : nodes_[node].inputs) {
        if (depths.contains(input)) depth = std::max(depth, depths[input] + 1);
      }
    }
    std::map<size_t, size_t> first_readers;
    for (auto &[node, depth] : llvm::reverse(depths)) {
      if (first_readers.contains(node)) depth = first_readers[node] - 1;
      for (const size_t input : nodes_[node].inputs) {
        size_t &first = first_readers.emplace(input, depth).first->second;
        first = std::min(first, depth);
      }
    }
    return depths;
  }

  void fill_rows(size_t box) {
    const std::map<size_t, size_t> depths = depths_in(box);
    size_t columns = 0;
    for (const size_t depth : llvm::make_second_range(depths))
      columns = std::max(columns, depth + 1);
    const size_t first_row = rows_.size();
    const size_t per_row = llvm::divideCeil(columns, llvm::divideCeil(columns, most_columns));
    rows_.resize(first_row + llvm::divideCeil(columns, per_row), {box});
    for (const auto &[node, depth] : depths) {
      const size_t row = row_of_[node] = first_row + depth / per_row;
      Cell cell{Cell::Kind::Node, node, depth % per_row + 1};
      for (const size_t input : nodes_[node].inputs) {
        if (!rows_[row].carriers.contains(input)) add_echo(row, input);
        cell.inputs.push_back(reach(rows_[row], input, cell.column - 1));
      }
      add_cell(rows_[row], std::move(cell));
    }
  }

  /// Short lanes go inside, so that nested ones do not cross. Returns the number of tracks.
  int assign_tracks(bool leaves_box) {
    std::vector<Lane *> lanes;
    for (Lane &lane : lanes_) {
      if (lane.leaves_box == leaves_box) lanes.push_back(&lane);
    }
    std::ranges::sort(lanes, {}, [](const Lane *lane) {
      return std::pair(lane->last_row - lane->first_row, lane);
    });
    int tracks = 0;
    for (auto lane = lanes.begin(); lane != lanes.end(); ++lane) {
      const auto is_in_the_way = [&](const Lane *other) {
        return other->track == (*lane)->track && other->first_row < (*lane)->last_row &&
               (*lane)->first_row < other->last_row;
      };
      while (std::any_of(lanes.begin(), lane, is_in_the_way)) (*lane)->track++;
      tracks = std::max(tracks, (*lane)->track + 1);
    }
    return tracks;
  }

  /// Puts each cell as nearly level with its inputs as its neighbours allow.
  void stack(std::vector<size_t> &column) {
    std::map<size_t, int> wanted;
    for (const size_t cell : column) {
      int total = 0;
      for (const size_t input : cells_[cell].inputs) total += cells_[input].area.middle();
      wanted[cell] = total / std::max(1, static_cast<int>(cells_[cell].inputs.size()));
    }
    std::ranges::sort(column, {}, [&](size_t cell) { return std::pair(wanted[cell], cell); });
    // Cells that would overlap become one block, centred on what they want together.
    struct Block {
      size_t count = 0;
      int total = 0;
      int height = 0;
      [[nodiscard]] int top() const { return total / static_cast<int>(count); }
    };
    std::vector<Block> blocks;
    for (const size_t cell : column) {
      const int height = cells_[cell].area.height;
      Block block{1, wanted[cell] - height / 2, height + node_gap};
      for (; !blocks.empty() && blocks.back().top() + blocks.back().height > block.top();
           blocks.pop_back()) {
        const Block &above = blocks.back();
        block = {above.count + block.count,
                 above.total + block.total - above.height * static_cast<int>(block.count),
                 above.height + block.height};
      }
      blocks.push_back(block);
    }
    auto next = column.begin();
    for (const Block &block : blocks) {
      int top = block.top();
      for (size_t i = 0; i < block.count; i++, ++next) {
        cells_[*next].area.top = top;
        top = cells_[*next].area.bottom() + node_gap;
      }
    }
  }

  void place_row(Row &row, int top) {
    int left = row_left_;
    int highest = INT32_MAX;
    int lowest = INT32_MIN;
    for (std::vector<size_t> &column : row.columns) {
      if (column.empty()) continue;
      stack(column);
      int width = 0;
      for (const size_t cell : column) width = std::max(width, cells_[cell].area.width);
      for (const size_t cell : column) {
        cells_[cell].area.left = left;
        cells_[cell].area.width = width;
      }
      highest = std::min(highest, cells_[column.front()].area.top);
      lowest = std::max(lowest, cells_[column.back()].area.bottom());
      left += width + column_gap;
    }
    for (const std::vector<size_t> &column : row.columns) {
      for (const size_t cell : column) cells_[cell].area.top += top - highest;
    }
    row.area = {row_left_, top, left - column_gap - row_left_, lowest - highest};
    // The lowest exit turns first, so that they do not cross.
    std::ranges::sort(row.exits, {},
                      [&](size_t lane) { return -cells_[lanes_[lane].exit].area.middle(); });
  }

  void place_boxes(const std::vector<int> &title_widths) {
    int top = padding;
    int right = row_left_ + (title_widths.empty() ? 0 : std::ranges::max(title_widths));
    for (size_t i = 0; i < rows_.size(); i++) {
      Row &row = rows_[i];
      if (row.box == layout_.boxes.size()) {
        layout_.boxes.push_back({box_left_, top});
        top += title_height;
      }
      place_row(row, top);
      const int exits = lane_pitch * static_cast<int>(row.exits.size());
      right = std::max(right, row.area.right() + exits);
      layout_.boxes.back().height = row.area.bottom() + padding - layout_.boxes.back().top;
      const bool ends_box = i + 1 == rows_.size() || rows_[i + 1].box != row.box;
      top = row.area.bottom() + exits + (ends_box ? 2 * padding : padding);
    }
    for (Rectangle &box : layout_.boxes) box.width = right + padding - box_left_;
  }

  void draw(const Row &row) {
    for (const std::vector<size_t> &column : row.columns) {
      for (const size_t index : column) {
        const Cell &cell = cells_[index];
        if (cell.kind == Cell::Kind::Passage) continue;
        layout_.shapes.push_back({cell.node, cell.kind == Cell::Kind::Echo, row.box, cell.area});
        for (const size_t input : cell.inputs) {
          layout_.edges.push_back({path_through(input)});
          layout_.edges.back().points.push_back({cell.area.left, cell.area.middle()});
        }
      }
    }
    const bool ends_box = row.area.bottom() + padding == layout_.boxes[row.box].bottom();
    int turn = 0;
    for (const size_t index : row.exits) {
      const Lane &lane = lanes_[index];
      turn += lane_pitch;
      const int x = row.area.right() + turn;
      const int y = row.area.bottom() + turn + (ends_box ? padding + 2 : 2);
      const int track =
          (lane.leaves_box ? box_left_ : row_left_) - padding - lane.track * lane_pitch;
      for (const size_t echo : lane.echoes) {
        const Rectangle &end = cells_[echo].area;
        std::vector<Point> points = path_through(lane.exit);
        points.insert(points.end(), {{x, points.back().y},
                                     {x, y},
                                     {track, y},
                                     {track, end.middle()},
                                     {end.left, end.middle()}});
        layout_.edges.push_back({std::move(points), lane.leaves_box});
      }
    }
  }

  /// From the right of the cell's node to the right of the cell.
  [[nodiscard]] std::vector<Point> path_through(size_t index) const {
    const Cell &cell = cells_[index];
    std::vector<Point> points;
    if (cell.kind == Cell::Kind::Passage) {
      points = path_through(cell.inputs[0]);
      points.push_back({cell.area.left, cell.area.middle()});
    }
    points.push_back({cell.area.right(), cell.area.middle()});
    return points;
  }

  const std::vector<GraphNode> &nodes_;
  std::vector<Cell> cells_;
  std::vector<Row> rows_;
  std::vector<Lane> lanes_;
  std::map<size_t, size_t> row_of_;
  int box_left_ = 0;
  int row_left_ = 0;
  GraphLayout layout_;
};

}  // namespace

GraphLayout lay_out_graph(const std::vector<GraphNode> &nodes,
                          const std::vector<int> &title_widths) {
  return Placer(nodes).run(title_widths);
}

}  // namespace sluice
