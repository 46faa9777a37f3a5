// Places a graph whose nodes come in boxes, in order. Boxes go down the page, and within each the
// nodes go from left to right, in rows that wrap. An edge between rows runs down a lane at the
// left.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace sluice {

struct Point {
  int x = 0;
  int y = 0;
};

struct Rectangle {
  int left = 0;
  int top = 0;
  int width = 0;
  int height = 0;

  [[nodiscard]] int right() const { return left + width; }
  [[nodiscard]] int bottom() const { return top + height; }
  [[nodiscard]] int middle() const { return top + height / 2; }
};

struct GraphNode {
  int width = 0;
  /// None for a value from outside the graph, which appears only where it is read.
  std::optional<size_t> box;
  /// Earlier nodes.
  std::vector<size_t> inputs;
};

struct GraphLayout {
  struct Shape {
    size_t node = 0;
    /// Whether it only stands for the node, at the start of a row that reads it.
    bool is_echo = false;
    /// The box that it is drawn in.
    size_t box = 0;
    Rectangle area;
  };
  struct Edge {
    std::vector<Point> points;
    bool leaves_box = false;
  };

  std::vector<Rectangle> boxes;
  std::vector<Shape> shapes;
  std::vector<Edge> edges;
};

/// Each box has a node, and room at its top for a title of its `title_widths`.
GraphLayout lay_out_graph(const std::vector<GraphNode> &nodes,
                          const std::vector<int> &title_widths);

}  // namespace sluice
