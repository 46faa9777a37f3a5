// The boxes of arrays that a kernel touches, in values that the host knows.
#pragma once

#include "ir/plan.h"

namespace sluice {

// In these boxes, an axis with null ends is whole. They may reach outside the array.

std::map<ArrayId, std::vector<Box>> boxes_read_by(const Program &program, const Group &group);

struct WrittenBox {
  Box box;
  /// Whether every element of it is written.
  bool is_exact = true;
};
/// `id` is the update itself, or one of its companions.
WrittenBox box_written_by(const Program &program, const Array &update, ArrayId id);

Box box_passed_by(const Program &program, const HostArgument &argument);

bool is_whole(const Box &box);
/// False if in doubt.
bool covers(const Box &outer, const Box &inner);

/// Makes intervals end before their `hi`, as C and the language have them.
void open_end(Interval &interval);
void open_ends(Transfer &transfer);

}  // namespace sluice
