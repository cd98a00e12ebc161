// FILE.truth: the true stack of each sample in FILE. docs/formats.md gives the layout.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "generators/truth/stack_codec.h"
#include "unwind/io/byte_writer.h"
#include "unwind/io/output_file.h"
#include "unwind/io/regular_file.h"

namespace truestack {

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
  uint64_t unread_ = 0;
  RunSummary summary_;
};

}  // namespace truestack
