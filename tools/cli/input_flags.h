// The flags that say where a recording, its binaries and its kernel symbols are, which of its
// samples count, and how to unwind them.
#pragma once

#include "tools/cli/command.h"
#include "unwind/engine/stack.h"
#include "unwind/io/temporary_directory.h"
#include "unwind/output/reading_options.h"
#include "unwind/symbols/kernel_symbols.h"

namespace truestack::cli {

Flag InputFlag(std::string& input);

class SearchFlags {
 public:
  virtual ~SearchFlags() = default;

  // Adds them after `flags`.
  virtual std::vector<Flag> After(std::vector<Flag> flags);
  absl::StatusOr<FileSearch> Search() const;
  // Sets `search`. If `input` is a reproducer, all three then lead only to its own files, which
  // last as long as this object.
  absl::Status Open(std::string& input, FileSearch& search, KernelFiles* kernel = nullptr);

 private:
  FileSearch search_;
  std::unique_ptr<TemporaryDirectory> unpacked_;
};

class EngineFlags : public SearchFlags {
 public:
  std::vector<Flag> After(std::vector<Flag> flags) override;
  absl::StatusOr<MethodSet> Methods() const;

 private:
  std::optional<std::string> methods_;
};

class FilterFlags {
 public:
  std::vector<Flag> After(std::vector<Flag> flags);
  absl::StatusOr<SampleFilter> Filter() const { return SampleFilter::Parse(lists_); }

 private:
  SampleFilter::Lists lists_;
};

class KernelFlags {
 public:
  std::vector<Flag> After(std::vector<Flag> flags);
  absl::StatusOr<KernelFiles> Files() const;

 private:
  KernelFiles files_;
};

// All of the above.
class ReadingFlags {
 public:
  std::vector<Flag> After(std::vector<Flag> flags) {
    return kernel_.After(engine_.After(filter_.After(std::move(flags))));
  }
  // `options` has its input. It may lead to files that last as long as this object.
  absl::Status Fill(ReadingOptions& options);

 private:
  FilterFlags filter_;
  EngineFlags engine_;
  KernelFlags kernel_;
};

}  // namespace truestack::cli
