#include "driver/run/build_cache.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/Support/BLAKE3.h>
#include <llvm/Support/CachePruning.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Support/Path.h>
#include <llvm/Support/raw_ostream.h>
#include <llvm/TargetParser/Host.h>

#include <filesystem>
#include <map>
#include <set>

namespace sluice {
namespace {

constexpr uint64_t most_cached_bytes = uint64_t{256} << 20;

/// `-march=native` means another thing on each processor that shares a home folder.
std::string processor() {
  std::set<std::string> features;
  for (const auto &feature : llvm::sys::getHostCPUFeatures()) {
    if (feature.second) features.insert(feature.first().str());
  }
  return llvm::sys::getHostCPUName().str() + llvm::join(features, ",");
}

const std::string &version_of(const Command &compiler) {
  static std::map<std::string, std::string> versions;
  // The second word counts too, for a launcher such as `ccache gcc`.
  const bool is_launched = compiler.size() > 1 && !compiler[1].starts_with('-');
  const Command program(compiler.begin(), compiler.begin() + (is_launched ? 2 : 1));
  const auto [entry, is_new] = versions.try_emplace(llvm::join(program, " "));
  if (is_new) entry->second = run_program(program + Command{"--version"}).output;
  return entry->second;
}

std::string key_of(const TemporaryFolder &folder, const Command &compiler,
                   const std::string &source) {
  llvm::BLAKE3 hash;
  const auto add = [&](llvm::StringRef text) {
    text.consume_front(folder / "");
    hash.update(std::to_string(text.size()) + ":");
    hash.update(text);
  };
  add(processor());
  add(version_of(compiler));
  for (const std::string &word : compiler) add(word);
  std::set<std::string> paths{source};
  for (const auto &entry :
       std::filesystem::recursive_directory_iterator(std::filesystem::path(source).parent_path())) {
    if (entry.path().extension() == ".h") paths.insert(entry.path());
  }
  for (const std::string &path : paths) {
    add(path);
    add(read_file(path));
  }
  return llvm::toHex(hash.final(), true);
}

}  // namespace

void build_once(const TemporaryFolder &folder, const Command &compiler, const std::string &source,
                const std::string &output, llvm::function_ref<void()> build) {
  llvm::SmallString<128> cache;
  if (!llvm::sys::path::cache_directory(cache)) return build();
  llvm::sys::path::append(cache, "sluice", "objects");
  // LLVM prunes only the files that have this prefix.
  const std::string entry = (cache + "/llvmcache-" + key_of(folder, compiler, source)).str();
  if (const auto kept = llvm::MemoryBuffer::getFile(entry))
    return write_files({{output, (*kept)->getBuffer().str()}});
  build();
  // A cache that cannot be written costs only time.
  if (llvm::sys::fs::create_directories(cache)) return;
  llvm::consumeError(llvm::writeToOutput(entry, [&](llvm::raw_ostream &stream) {
    stream << read_file(output);
    return llvm::Error::success();
  }));
  llvm::CachePruningPolicy policy;
  policy.MaxSizeBytes = most_cached_bytes;
  llvm::pruneCache(cache, policy);
}

}  // namespace sluice
