#include "ir/diagnostics/diagnostic_codes.h"

namespace sluice {

std::string_view name_of(Code code) {
  switch (code) {
    case Code::BadEncoding: return "bad-encoding";
    case Code::BadCharacter: return "bad-character";
    case Code::BadNumber: return "bad-number";
    case Code::Unclosed: return "unclosed";
    case Code::Syntax: return "syntax";
    case Code::ReservedWord: return "reserved-word";
    case Code::TooDeep: return "too-deep";
    case Code::TooLarge: return "too-large";
    case Code::UnknownName: return "unknown-name";
    case Code::UnknownFunction: return "unknown-function";
    case Code::UnknownType: return "unknown-type";
    case Code::UnknownMember: return "unknown-member";
    case Code::UnknownBorder: return "unknown-border";
    case Code::DuplicateName: return "duplicate-name";
    case Code::AmbiguousName: return "ambiguous-name";
    case Code::WrongKind: return "wrong-kind";
    case Code::ReadOnly: return "read-only";
    case Code::Recursion: return "recursion";
    case Code::NoPipeline: return "no-pipeline";
    case Code::WrongType: return "wrong-type";
    case Code::MixedSigns: return "mixed-signs";
    case Code::NeedsCast: return "needs-cast";
    case Code::DoesNotFit: return "does-not-fit";
    case Code::IndexCount: return "index-count";
    case Code::BadShape: return "bad-shape";
    case Code::NeedsShape: return "needs-shape";
    case Code::ShapeMismatch: return "shape-mismatch";
    case Code::UnfixedSize: return "unfixed-size";
    case Code::NotEntryValue: return "not-entry-value";
    case Code::BadRange: return "bad-range";
    case Code::UnboundedIndex: return "unbounded-index";
    case Code::OutOfBounds: return "out-of-bounds";
    case Code::Misplaced: return "misplaced";
    case Code::NotCacheable: return "not-cacheable";
    case Code::NeedsScatter: return "needs-scatter";
    case Code::UnusedValue: return "unused-value";
    case Code::ArgumentCount: return "argument-count";
    case Code::BadArgument: return "bad-argument";
    case Code::OverlappingOutputs: return "overlapping-outputs";
    case Code::HostOnly: return "host-only";
    case Code::FileNotFound: return "file-not-found";
    case Code::BadImport: return "bad-import";
    case Code::CError: return "c-error";
    case Code::BadRecord: return "bad-record";
    case Code::UnknownDirective: return "unknown-directive";
    case Code::UnknownTarget: return "unknown-target";
    case Code::BadTile: return "bad-tile";
    case Code::Refused: return "refused";
    case Code::ScalarCode: return "scalar-code";
    case Code::SerialCode: return "serial-code";
    case Code::BadFile: return "bad-file";
    case Code::BadInput: return "bad-input";
    case Code::FailedCheck: return "failed-check";
    case Code::RunFailed: return "run-failed";
    case Code::NotFormatted: return "not-formatted";
    case Code::Usage: return "usage";
    case Code::MissingTool: return "missing-tool";
    case Code::TooManyErrors: return "too-many-errors";
  }
  return {};
}

std::vector<Code> all_codes() {
  std::vector<Code> codes;
  for (uint8_t next = 0; !name_of(Code{next}).empty(); next++) codes.push_back(Code{next});
  return codes;
}

}  // namespace sluice
