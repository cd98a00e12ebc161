// Runs a command under QEMU, and streams its perf records with the truth of each sample. The
// programs of each architecture make one recording.
#pragma once

#include <chrono>
#include <functional>
#include <memory>

#include "generators/kernel_model/capture.h"
#include "generators/recorder/exec/program_filter.h"
#include "generators/recorder/guest/guest.h"
#include "generators/recorder/guest/qemu_process.h"
#include "generators/recorder/record_stream.h"
#include "unwind/perf_data/records.h"

namespace truestack {

struct RecorderOptions {
  GuestOptions guest;
  CaptureFlags capture;
  TracePatterns programs;
  std::chrono::duration<double> timeout = std::chrono::minutes(10);  // 0 for none.
  ExpectedEnd expected;
  GuestOutput output = GuestOutput::kInherit;
  // Start sampling at the program's own entry. The loader's work is much the same for every
  // program. The stub's recorder does not even watch it, so no library's initializer may install a
  // handler or start a thread.
  bool skip_loader = false;
  // If false, Record::bytes may lack a sample's stack dump, which is faster.
  bool keeps_stored_bytes = true;
  // Each thread waits at its sample, so that the sink can look at sampled_thread(). That is slow.
  bool lends_threads = false;
  // If so, and no program is traced, the run has one summary that tells only how it ended.
  bool may_trace_nothing = false;
  // A plugin that has an inspector, in place of the usual one, and who hears that.
  std::string_view inspecting_plugin;
  RecordStream::Listener listener;
  // Gets Qemu::notice before the guest starts, and the programs that were not traced after it ends.
  std::function<void(std::string_view)> announce;
};

struct GuestRun {
  std::vector<RunSummary> summaries;  // Of each recording, in the order that they began.
  // What a user should know: that the guest crashed, timed out, failed or ran something unrecorded.
  std::vector<std::string> warnings;
  bool repeatable;  // False where the kernel refused a PID namespace.

  const GuestEnd& end() const { return summaries.front().end; }
};

class Recorder {
 public:
  using Sink = RecordStream::Sink;
  // Called as each recording begins. The header lasts as long as the recorder, and its build IDs
  // fill in as the guest maps its files.
  using SinkMaker =
      std::function<absl::StatusOr<Sink>(const perf::Header& header, const Architecture& arch)>;

  static absl::StatusOr<Recorder> Prepare(const RecorderOptions& options);

  // These are the command's. It has a header only if it is traced.
  const Architecture& arch() const { return *guest_.target->arch; }
  const ProgramFile& command() const { return command_; }
  const Qemu& qemu() const { return guest_.qemu; }
  const perf::Header& header() const;

  // An error from a sink ends the guest. A guest that fails or crashes is no error.
  absl::StatusOr<GuestRun> RunAll(const SinkMaker& make_sink);
  // For a command whose traced programs are all of one architecture.
  absl::StatusOr<GuestRun> Run(const Sink& sink);
  // For a sink that has a sample. Null without `lends_threads`.
  const Machine* sampled_thread() const;
  // For a sink that has kept the guest waiting.
  void ExtendTimeout(std::chrono::duration<double> time) { waited_ += time; }

 private:
  Recorder(RecorderOptions options, GuestSetup setup, ProgramFile command, Guest guest);
  absl::StatusOr<RecordStream*> StreamOf(const Guest& guest, bool is_traced);
  // Returns the command's status, as waitpid gives it, or nothing after a timeout.
  absl::StatusOr<std::optional<int>> Watch(Tracer& tracer);
  absl::Status ExpectQemuRanAll(const Ending& ending) const;

  RecorderOptions options_;
  GuestSetup setup_;
  ProgramFile command_;
  Guest guest_;
  ProgramFilter filter_;
  std::vector<std::unique_ptr<RecordStream>> streams_;
  std::chrono::duration<double> waited_{0};
};

}  // namespace truestack
