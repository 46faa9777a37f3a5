#include "passes/analysis/stage_graph.h"

#include <boost/graph/adjacency_list.hpp>
#include <boost/graph/breadth_first_search.hpp>
#include <boost/graph/reverse_graph.hpp>

#include <boost/range/iterator_range.hpp>

namespace sluice {

/// A vertex for each array, and an edge from each consumer to what it reads.
struct StageGraph::Graph {
  boost::adjacency_list<boost::setS, boost::vecS, boost::bidirectionalS> reads;
};

StageGraph::StageGraph(const Program &program, const Pipeline &pipeline)
    : graph_(new Graph{program.arrays.size()}) {
  for (const ArrayId id : definitions_in(pipeline.body)) {
    for (const ArrayId source : effects_of(program, {}, {Define{id}}).reads) {
      for (const ArrayId written : defined_with(program, id))
        boost::add_edge(static_cast<size_t>(written), static_cast<size_t>(source), graph_->reads);
    }
  }
}

StageGraph::~StageGraph() = default;

std::set<ArrayId> StageGraph::between(const std::vector<ArrayId> &producers,
                                      const std::vector<ArrayId> &consumers) const {
  const auto reach = [](const auto &graph, const std::vector<ArrayId> &starts) {
    std::vector<boost::default_color_type> colors(boost::num_vertices(graph));
    for (const ArrayId start : starts)
      boost::breadth_first_visit(graph, static_cast<size_t>(start),
                                 boost::color_map(colors.data()));
    return colors;
  };
  const auto upstream = reach(graph_->reads, consumers);
  const auto downstream = reach(boost::make_reverse_graph(graph_->reads), producers);
  std::set<ArrayId> found;
  for (size_t i = 0; i < upstream.size(); i++) {
    if (upstream[i] != boost::white_color && downstream[i] != boost::white_color)
      found.insert(static_cast<ArrayId>(i));
  }
  return found;
}

std::vector<ArrayId> StageGraph::consumers_of(ArrayId id) const {
  std::vector<ArrayId> consumers;
  for (const size_t vertex : boost::make_iterator_range(
           boost::inv_adjacent_vertices(static_cast<size_t>(id), graph_->reads)))
    consumers.push_back(static_cast<ArrayId>(vertex));
  return consumers;
}

}  // namespace sluice
