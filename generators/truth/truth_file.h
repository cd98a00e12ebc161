// FILE.truth: the true stack of each sample in FILE. docs/formats.md gives the layout.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "generators/truth/true_stack.h"
#include "unwind/io/byte_writer.h"
#include "unwind/io/output_file.h"
#include "unwind/io/regular_file.h"

namespace truestack {

// Stores a series of true stacks compactly: each one as its change from its thread's last.
// One object either encodes or decodes, for a whole series.
class StackCodec {
 public:
  void Encode(const TrueStack& stack, ByteWriter& out);
  // Fails `in` if the bytes are not a stack. The result lasts until the next call.
  TrueStack& Decode(ByteReader& in);

 private:
  std::array<TrueStack, 128> last_;  // Threads share these slots, so that memory is bounded.
  std::vector<TrueFrame> added_;
};

// For a symbolic link with no truth of its own, that of its file, if that has one.
std::string TruthPathOf(const std::string& recording);
// Nothing can lie beside a descriptor or a device.
inline std::optional<std::string> TruthPathOf(const Destination& recording) {
  if (recording.kind == Destination::kDescriptor || recording.kind == Destination::kDevice)
    return std::nullopt;
  return TruthPathOf(recording.path);
}

class TruthWriter {
 public:
  explicit TruthWriter(OutputFile& file);

  // `record` is the sample's bytes in the recording.
  absl::Status Add(Bytes record, const TrueStack& stack);
  absl::Status End(const RunSummary& summary);

 private:
  absl::Status WriteWholeBlocks();

  OutputFile& file_;
  ByteWriter block_;
  StackCodec stacks_;
  uint64_t samples_ = 0;
  uint64_t checksum_ = 0;
};

class TruthReader {
 public:
  static absl::StatusOr<std::unique_ptr<TruthReader>> Open(const std::string& path);

  const RunSummary& summary() const { return summary_; }

  // The truth of the recording's next sample. Fails if it was written for another sample.
  // One that was refuted is not sure.
  absl::StatusOr<const TrueStack*> Next(Bytes record);
  // Fails if the file holds more samples than were asked for.
  absl::Status ExpectEnd() const;
  uint64_t unread() const { return unread_; }

 private:
  TruthReader(std::string path, std::unique_ptr<MappedFile> file)
      : path_(std::move(path)), file_(std::move(file)) {}
  absl::Status ReadHeaderAndFooter();
  absl::Status Damaged() const;
  absl::Status OfAnotherRecording() const;

  std::string path_;
  std::unique_ptr<MappedFile> file_;
  ByteReader samples_;
  StackCodec stacks_;
  uint64_t read_ = 0;
  uint64_t unread_ = 0;
  RunSummary summary_;
};

// The truth beside a recording, for the commands that can do without it.
class OptionalTruth {
 public:
  OptionalTruth(const std::string& recording, std::function<void(const std::string&)> warn);

  // Null if there is none. A file that is damaged, or that does not fit the first sample, counts as
  // none, with a warning: `perf record` replaces a recording and leaves the old truth.
  absl::StatusOr<const TrueStack*> Next(Bytes record);

  // Whether every sample so far, and at least one, has had a truth.
  bool is_in_use() const { return samples_ > 0; }
  // Of a truth that is in use.
  const RunSummary& summary() const { return reader_->summary(); }
  uint64_t unread() const { return reader_->unread(); }

 private:
  void Ignore(const absl::Status& why);

  std::function<void(const std::string&)> warn_;
  std::unique_ptr<TruthReader> reader_;
  uint64_t samples_ = 0;
};

}  // namespace truestack
