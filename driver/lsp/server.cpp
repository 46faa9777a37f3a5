// `sluice lsp`: the protocol, and the files that the editor has open.
#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <poll.h>
#include <unistd.h>

#include <iostream>
#include <thread>

#include "driver/commands.h"
#include "driver/errors.h"
#include "driver/lsp/answers.h"
#include "driver/lsp/check.h"

namespace sluice {
namespace lsp {
namespace {

/// A check waits this long for the next key.
constexpr std::chrono::milliseconds typing_pause{100};
constexpr unsigned most_check_seconds = 60;
constexpr unsigned most_answer_seconds = 10;

enum class Fault : int16_t {
  NotJson = -32700,
  InvalidRequest = -32600,
  UnknownMethod = -32601,
  InvalidParameters = -32602,
  Internal = -32603
};

struct Refusal {
  Fault fault;
  std::string message;
};

void send(Json message) {
  message["jsonrpc"] = "2.0";
  const std::string text = text_of(message);
  write_all(STDOUT_FILENO, fmt::format("Content-Length: {}\r\n\r\n{}", text.size(), text));
}

/// Takes the first message off `bytes`, if all of it has come.
std::optional<std::string> take_message(std::string &bytes) {
  const size_t gap = bytes.find("\r\n\r\n");
  if (gap == std::string::npos) return std::nullopt;
  for (llvm::StringRef line : llvm::split(llvm::StringRef(bytes).take_front(gap), "\r\n")) {
    size_t length = 0;
    if (!line.consume_front_insensitive("Content-Length:") || line.trim().getAsInteger(10, length))
      continue;
    if (bytes.size() - (gap + 4) < length) return std::nullopt;
    std::string message = bytes.substr(gap + 4, length);
    bytes.erase(0, gap + 4 + length);
    return message;
  }
  throw UsageError("lsp: a message has no Content-Length; this command is for an editor to start");
}

struct Document {
  SourceFile source;
  /// Most editors keep a byte-order mark to themselves. One that is sent is a blank in `source`.
  bool has_mark = false;
  Json version;
  std::optional<Child> check;
  Json facts = Json::array();
  /// They are answered when the check ends.
  std::vector<Json> waiting_hovers;
};

class Server {
 public:
  explicit Server(const Options &options)
      : options_(options.source),
        target_(*target_named(options.targets.empty() ? "c" : options.targets[0])) {}

  int run() {
    for (std::string input; !has_exited_;) {
      std::vector<pollfd> streams{{.fd = STDIN_FILENO, .events = POLLIN}};
      for (const auto &[uri, document] : documents_)
        streams.push_back(
            {.fd = document.check ? document.check->descriptor() : -1, .events = POLLIN});
      if (poll(streams.data(), streams.size(), -1) < 0) continue;
      for (const auto &[entry, stream] : llvm::zip(documents_, llvm::drop_begin(streams))) {
        if (stream.revents != 0) hear_check(entry.first, entry.second);
      }
      if (streams[0].revents == 0) continue;
      if (!read_some(STDIN_FILENO, input)) break;
      for (std::optional<std::string> text; !has_exited_ && (text = take_message(input));)
        handle(Json::parse(*text, nullptr, false));
    }
    return is_shut_down_ ? 0 : 1;
  }

 private:
  void handle(const Json &message) {
    if (!message.is_object()) {
      refuse(nullptr, {Fault::NotJson, "a message must be a JSON object"});
    } else if (message.contains("method")) {
      guarded(message,
              [&] { message.contains("id") ? take_request(message) : take_notice(message); });
    }
  }

  static void refuse(const Json &id, const Refusal &refusal) {
    send({{"id", id}, {"error", {{"code", refusal.fault}, {"message", refusal.message}}}});
  }

  /// A notice has no reply to hold its failure, which goes to the editor's log.
  static void guarded(const Json &message, llvm::function_ref<void()> work) {
    Refusal refusal;
    try {
      work();
      return;
    } catch (const Refusal &thrown) {
      refusal = thrown;
    } catch (const Json::exception &error) {
      refusal = {Fault::InvalidParameters, error.what()};
    } catch (const std::exception &error) {
      refusal = {Fault::Internal, error.what()};
    }
    if (message.contains("id")) {
      refuse(message["id"], refusal);
    } else {
      std::cerr << "sluice: " << refusal.message << "\n";
    }
  }

  Document &document_of(const Json &message) {
    const std::string uri = message.at("params").at("textDocument").at("uri");
    const auto found = documents_.find(uri);
    if (found == documents_.end()) throw Refusal{Fault::InvalidParameters, uri + " is not open"};
    return found->second;
  }

  void take_request(const Json &request) {
    const std::string method = request["method"];
    if (is_shut_down_) throw Refusal{Fault::InvalidRequest, "the server has been shut down"};
    if (method == "initialize") {
      send({{"id", request["id"]}, {"result", introduction()}});
    } else if (method == "shutdown") {
      for (auto &[uri, document] : documents_) stop_check(document);
      is_shut_down_ = true;
      send({{"id", request["id"]}, {"result", nullptr}});
    } else if (method == "textDocument/hover" && document_of(request).check) {
      document_of(request).waiting_hovers.push_back(request);
    } else if (llvm::is_contained({"textDocument/hover", "textDocument/definition",
                                   "textDocument/completion", "textDocument/formatting"},
                                  method)) {
      answer(request);
    } else {
      throw Refusal{Fault::UnknownMethod, "sluice does not have " + method};
    }
  }

  static Json introduction() {
    constexpr int whole_text = 1;
    return {{"serverInfo", {{"name", "sluice"}, {"version", SLUICE_VERSION}}},
            {"capabilities",
             {{"textDocumentSync", {{"openClose", true}, {"change", whole_text}, {"save", true}}},
              {"definitionProvider", true},
              {"hoverProvider", true},
              {"documentFormattingProvider", true},
              {"completionProvider", {{"triggerCharacters", Json::array({".", "\"", "/"})}}}}}};
  }

  void answer(const Json &request) {
    const Document &document = document_of(request);
    const std::string method = request["method"];
    const bool formats = method == "textDocument/formatting";
    const size_t offset =
        formats ? 0 : offset_of(document.source, request["params"].at("position"));
    Child child(most_answer_seconds, [&](const Child::Send &reply) {
      reply(formats ? edits_for(document) : answer_at(document, method, offset));
    });
    std::vector<Json> results;
    while (!child.has_ended()) llvm::append_range(results, child.receive());
    if (results.empty()) throw Refusal{Fault::Internal, child.failure()};
    send({{"id", request["id"]}, {"result", results[0]}});
  }

  static Json edits_for(const Document &document) {
    Json edits = formatting_of(document.source);
    for (Json &edit : edits) edit["range"]["start"]["character"] = document.has_mark ? 1 : 0;
    return edits;
  }

  [[nodiscard]] Json answer_at(const Document &document, const std::string &method,
                               size_t offset) const {
    OpenFiles open;
    for (const auto &[uri, each] : documents_) open[each.source.path] = &each.source;
    const SearchOptions search = search_for(options_, target_);
    try {
      Names names(document.source, open, search);
      if (method == "textDocument/hover") return hover_at(names, offset, document.facts);
      if (method == "textDocument/definition") return definition_at(names, offset);
      return completions_at(names, offset);
    } catch (const InputError &) {
      return nullptr;
    }
  }

  void take_notice(const Json &notice) {
    const std::string method = notice["method"];
    if (method == "exit") {
      has_exited_ = true;
    } else if (method == "textDocument/didOpen") {
      const Json &opened = notice.at("params").at("textDocument");
      replace_text(opened, opened.at("text"));
    } else if (method == "textDocument/didChange") {
      for (const Json &change : notice.at("params").at("contentChanges"))
        replace_text(notice["params"].at("textDocument"), change.at("text"));
    } else if (method == "textDocument/didSave" || method == "workspace/didChangeWatchedFiles") {
      // Any of them may use or import what has changed.
      for (auto &[uri, document] : documents_) start_check(document);
    } else if (method == "textDocument/didClose") {
      const std::string uri = notice.at("params").at("textDocument").at("uri");
      stop_check(document_of(notice));
      publish(uri, document_of(notice), Json::array());
      documents_.erase(uri);
    }
  }

  void replace_text(const Json &identity, std::string text) {
    const std::string uri = identity.at("uri");
    Document &document = documents_[uri];
    stop_check(document);
    document.has_mark = text.starts_with(byte_order_mark);
    if (document.has_mark) text.replace(0, byte_order_mark.size(), " ");
    document.source = {path_of(uri), std::move(text)};
    document.version = identity.value("version", Json());
    document.facts = Json::array();
    start_check(document);
  }

  void start_check(Document &document) {
    document.check.emplace(most_check_seconds, [&](const Child::Send &report) {
      std::this_thread::sleep_for(typing_pause);
      check_file(document.source, options_, target_, report);
    });
  }

  void stop_check(Document &document) {
    document.check.reset();
    for (const Json &hover : std::exchange(document.waiting_hovers, {}))
      guarded(hover, [&] { answer(hover); });
  }

  void hear_check(const std::string &uri, Document &document) {
    if (!document.check) return;
    Child &check = *document.check;
    for (const Json &findings : check.receive()) {
      document.facts = findings["facts"];
      publish(uri, document, findings["diagnostics"]);
    }
    if (!check.has_ended()) return;
    if (!check.failure().empty())
      publish(uri, document,
              Json::array({{{"range", range_of({&document.source})},
                            {"severity", 1},
                            {"source", "sluice"},
                            {"message", check.failure()}}}));
    stop_check(document);
  }

  static void publish(const std::string &uri, const Document &document, const Json &diagnostics) {
    Json parameters{{"uri", uri}, {"diagnostics", diagnostics}};
    if (document.version.is_number()) parameters["version"] = document.version;
    send({{"method", "textDocument/publishDiagnostics"}, {"params", parameters}});
  }

  const SourceOptions &options_;
  const Target &target_;
  std::map<std::string, Document> documents_;
  bool is_shut_down_ = false;
  bool has_exited_ = false;
};

}  // namespace
}  // namespace lsp

int lsp_command(const Options &options) { return lsp::Server(options).run(); }

}  // namespace sluice
