// Runs a guest under QEMU, and streams its perf records with the truth of each sample.
#pragma once

#include <chrono>
#include <functional>
#include <memory>

#include "generators/kernel_model/capture.h"
#include "generators/recorder/guest.h"
#include "generators/recorder/qemu_process.h"
#include "generators/truth/true_stack.h"
#include "unwind/perf_data/records.h"

namespace truestack {

struct RecorderOptions {
  GuestOptions guest;
  CaptureFlags capture;
  std::chrono::duration<double> timeout = std::chrono::minutes(10);  // 0 for none.
  ExpectedEnd expected;
  GuestOutput output = GuestOutput::kInherit;
  // Start sampling at the program's own entry. The loader's work is much the same for every
  // program. The stub's recorder does not even watch it, so no library's initializer may install a
  // handler or start a thread.
  bool skip_loader = false;
  // If false, Record::bytes may lack a sample's stack dump, which is faster.
  bool keeps_stored_bytes = true;
  // Gets Qemu::notice, if there is one, before the guest starts.
  std::function<void(std::string_view)> announce;
};

struct GuestRun {
  RunSummary summary;
  // What a user should know: that the guest crashed, timed out, failed or ran another program.
  std::vector<std::string> warnings;
  bool repeatable;  // False where the kernel refused a PID namespace.
};

class Recorder {
 public:
  // `truth` is null unless the record is a sample.
  using Sink = std::function<absl::Status(const perf::Record& record, const TrueStack* truth)>;

  static absl::StatusOr<Recorder> Prepare(const RecorderOptions& options);

  const Architecture& arch() const { return *guest_.target->arch; }
  const Qemu& qemu() const { return guest_.qemu; }
  // The build IDs fill in as the guest maps its files.
  const perf::Header& header() const { return header_; }

  // An error from `sink` ends the guest. A guest that fails or crashes is no error.
  absl::StatusOr<GuestRun> Run(const Sink& sink);
  // For a sink that has kept the guest waiting.
  void ExtendTimeout(std::chrono::duration<double> time) { waited_ += time; }

 private:
  Recorder(RecorderOptions options, Guest guest, perf::Event event);

  RecorderOptions options_;
  Guest guest_;
  perf::Header header_;
  std::chrono::duration<double> waited_{0};
};

}  // namespace truestack
