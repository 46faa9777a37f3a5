// A pipeline's body as host code: its loops and branches. What holds its arrays is a subclass's
// job.
#pragma once

#include "emit/host/host_text.h"

namespace sluice {

class BodyWriter {
 public:
  explicit BodyWriter(HostText &out)
      : out_(out),
        program_(out.context.program),
        plan_(out.lowered.plan),
        namer_(out.context.namer),
        printer_(out.context.printer) {}
  virtual ~BodyWriter() = default;
  BodyWriter(const BodyWriter &) = delete;
  BodyWriter &operator=(const BodyWriter &) = delete;

  void write(std::span<const Instruction> body);

 protected:
  virtual void perform(const Acquire &acquire) = 0;
  virtual void perform(const Cached &cached) = 0;
  virtual void perform(const Fill &fill) = 0;
  virtual void perform(const Carry &carry) = 0;
  virtual void perform(const Transfer &transfer) = 0;
  virtual void perform(const HostCall &call) = 0;
  virtual void perform(const Compute &compute) = 0;
  /// `scratch` names the memory that the group's kernels share, once one has needed it.
  virtual void launch(const Group &group, const Kernel &kernel, std::string &scratch) = 0;

  /// How the host spells a buffer's memory, and its extent and its stride along an axis.
  struct Memory {
    std::string data;
    std::vector<std::string> extents;
    std::vector<std::string> strides;
  };

  /// Starts a paragraph, unless the source's own comment just has.
  void remark(const std::string &sentence = "");
  std::string braced(std::span<const Instruction> body, const std::string &ending = "");
  /// All but the arguments and the lines.
  LaunchText start_launch(const Group &group, const Kernel &kernel);
  [[nodiscard]] std::string entry_argument(const KernelParameter &parameter, bool is_on_host) const;
  /// Declares the sl_hvx_table_source for the table called `name`, and returns its name. `memory`
  /// is not used for a constant.
  std::string table_source(const TableLayout &table, const std::string &name, const Memory &memory,
                           const std::string &stamp);

  HostText &out_;
  const Program &program_;
  const Plan &plan_;
  Namer &namer_;
  CPrinter &printer_;
  bool is_after_transfer_ = false;

 private:
  void perform(const Define &define) const;
  void perform(const Break &exit);
  void perform(const Loop &loop);
  void perform(const Branch &branch);
  void perform(const Launch &request);
  [[nodiscard]] Origin origin_of(const Instruction &instruction) const;
  std::string cases_in_turn(const Branch &first);
  std::string conditional(const Branch &branch);

  int labels_ = 0;
  bool is_after_comment_ = false;
};

/// With the runtime's buffers.
void write_body(HostText &out);

}  // namespace sluice
