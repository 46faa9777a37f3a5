// The results of the editor's requests. Each is null if there is nothing to say.
#pragma once

#include "driver/lsp/names.h"
#include "driver/lsp/places.h"

namespace sluice::lsp {

Json definition_at(Names &names, size_t offset);
/// `facts` are those of check_file().
Json hover_at(Names &names, size_t offset, const Json &facts);
Json completions_at(Names &names, size_t offset);
/// No edit, for a file with a syntax error.
Json formatting_of(const SourceFile &file);

}  // namespace sluice::lsp
