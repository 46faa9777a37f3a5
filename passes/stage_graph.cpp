#include "passes/stage_graph.h"

#include <boost/graph/adjacency_list.hpp>

#include <boost/range/iterator_range.hpp>

namespace sluice {

/// A vertex for each array, and an edge from each consumer to what it reads.
struct StageGraph::Graph {
  boost::adjacency_list<boost::setS, boost::vecS, boost::bidirectionalS> reads;
};

StageGraph::StageGraph(const Program &program, const Pipeline &pipeline)
    : graph_(new Graph{program.arrays.size()}) {
  for (const ArrayId id : definitions_in(pipeline.body)) {
    for (const ArrayId source : effects_of(program, {}, {Define{id}}).reads)
      boost::add_edge(static_cast<size_t>(id), static_cast<size_t>(source), graph_->reads);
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

}  // namespace sluice
