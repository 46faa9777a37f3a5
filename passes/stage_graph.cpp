#include "passes/stage_graph.h"

#include <boost/graph/adjacency_list.hpp>
#include <boost/graph/breadth_first_search.hpp>
#include <boost/range/iterator_range.hpp>

namespace sluice {

/// A vertex for each array, and an edge from each consumer to what it reads.
struct StageGraph::Graph {
  boost::adjacency_list<boost::setS, boost::vecS, boost::bidirectionalS> reads;
};

StageGraph::StageGraph(const Program &program, const Pipeline &pipeline)
    : graph_(new Graph{program.arrays.size()}) {
  for (const ArrayId id : pipeline.body) {
    for_each_node(program[id].definition, [&](const Expr &node) {
      if (node->op == Op::Read)
        boost::add_edge(static_cast<size_t>(id), static_cast<size_t>(node->array), graph_->reads);
    });
  }
}

StageGraph::~StageGraph() = default;

std::vector<ArrayId> StageGraph::consumers_of(ArrayId id) const {
  std::vector<ArrayId> consumers;
  for (const size_t vertex : boost::make_iterator_range(
           boost::inv_adjacent_vertices(static_cast<size_t>(id), graph_->reads)))
    consumers.push_back(static_cast<ArrayId>(vertex));
  return consumers;
}

std::set<ArrayId> StageGraph::needed_for(const std::vector<ArrayId> &roots) const {
  std::vector<boost::default_color_type> colors(boost::num_vertices(graph_->reads),
                                                boost::white_color);
  for (const ArrayId root : roots)
    boost::breadth_first_visit(graph_->reads, static_cast<size_t>(root),
                               boost::color_map(colors.data()));
  std::set<ArrayId> needed;
  for (size_t vertex = 0; vertex < colors.size(); vertex++) {
    if (colors[vertex] != boost::white_color) needed.insert(static_cast<ArrayId>(vertex));
  }
  return needed;
}

}  // namespace sluice
