// Writes one gzip stream. The adapter over zlib.
#pragma once

#include <memory>

#include "unwind/output/text_output.h"

struct z_stream_s;

namespace truestack {

class GzipOutput {
 public:
  // `out` outlives it.
  explicit GzipOutput(TextOutput& out);
  GzipOutput(const GzipOutput&) = delete;
  GzipOutput& operator=(const GzipOutput&) = delete;
  ~GzipOutput();

  absl::Status Write(std::string_view bytes);
  absl::Status Finish();

 private:
  absl::Status Deflate(std::string_view bytes, int flush);

  TextOutput& out_;
  std::unique_ptr<z_stream_s> stream_;
};

}  // namespace truestack
