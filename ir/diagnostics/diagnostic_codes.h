// The kinds of diagnostic. Each has a row in docs/diagnostics.md and a file in tests/diagnostics.
#pragma once

#include <string_view>
#include <vector>

#include "ir/diagnostics/source.h"

namespace sluice {

enum class Code : uint8_t {
  BadEncoding,
  BadCharacter,
  BadNumber,
  Unclosed,
  Syntax,
  ReservedWord,
  TooDeep,
  TooLarge,
  UnknownName,
  UnknownFunction,
  UnknownType,
  UnknownMember,
  UnknownBorder,
  DuplicateName,
  AmbiguousName,
  WrongKind,
  ReadOnly,
  Recursion,
  NoPipeline,
  WrongType,
  MixedSigns,
  NeedsCast,
  DoesNotFit,
  IndexCount,
  BadShape,
  NeedsShape,
  ShapeMismatch,
  UnfixedSize,
  NotEntryValue,
  BadRange,
  UnboundedIndex,
  OutOfBounds,
  Misplaced,
  NotCacheable,
  NeedsScatter,
  UnusedValue,
  ArgumentCount,
  BadArgument,
  OverlappingOutputs,
  HostOnly,
  FileNotFound,
  BadImport,
  CError,
  BadRecord,
  UnknownDirective,
  UnknownTarget,
  BadTile,
  Refused,
  ScalarCode,
  SerialCode,
  BadFile,
  BadInput,
  FailedCheck,
  RunFailed,
  NotFormatted,
  Usage,
  MissingTool,
  TooManyErrors,
};

/// As in `unknown-name`. Users' scripts match these, so they never change.
std::string_view name_of(Code code);
std::vector<Code> all_codes();

}  // namespace sluice
