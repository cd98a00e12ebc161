// What peers are given on disk: the very files that the engine reads, and a recording that names
// them.
#pragma once

#include <map>

#include "unwind/io/byte_writer.h"
#include "unwind/io/output_file.h"
#include "unwind/io/temporary_directory.h"
#include "unwind/process/address_space.h"
#include "unwind/process/module.h"
#include "unwind/process/module_store.h"

namespace truestack {

// What the loader added to the link-time addresses of the mapping's file. Nothing if it has no
// file.
std::optional<uint64_t> BiasOf(const Mapping& mapping);

// Paths at which a peer finds the mapped files.
class PeerFiles {
 public:
  // The recorded path, unless the module's file was found elsewhere, as in a symfs. It is then that
  // of a temporary copy with the same file name.
  absl::StatusOr<std::string> PathOf(const Module& module);

 private:
  std::unique_ptr<TemporaryDirectory> copies_;
  std::map<const Module*, std::string> paths_;
};

// The temporary perf.data for the peers that need a file. It holds the same captures, without the
// zeros that pad a short stack dump, and names each file where a peer will find it.
class PeerRecording {
 public:
  // The most samples, in bytes, that should be on disk at once. Each piece costs a peer's start.
  static constexpr uint64_t kPieceSize = 40'000'000;

  // `header` outlives it, and may gain build IDs as records come.
  static absl::StatusOr<std::unique_ptr<PeerRecording>> Create(const perf::Header& header,
                                                               FileSearch search);

  // Returns the record as it is stored, until the next call.
  absl::StatusOr<Bytes> Add(perf::Record record);
  absl::Status Finish();

  // In this piece.
  uint64_t size_of_samples() const { return file_->size() - side_records_.size(); }
  // Removes the finished file. The next starts with its records, but for the samples.
  absl::Status StartNextPiece();

  std::string path() const { return directory_->path() + "/perf.data"; }

 private:
  PeerRecording(const perf::Header& header, FileSearch search);

  const perf::Header& header_;
  perf::Event event_;
  ModuleStore modules_;
  PeerFiles files_;
  std::map<std::string, std::string, std::less<>> build_ids_;
  std::unique_ptr<TemporaryDirectory> directory_;
  std::unique_ptr<OutputFile> file_;
  ByteWriter encoded_;
  uint64_t round_start_ = 0;
  ByteWriter side_records_;
};

}  // namespace truestack
