// What each fuzzer defines, and the little that they share.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string>

#include "unwind/io/byte_reader.h"

namespace truestack {

// tools/fuzz/cut_seeds.cc writes the inputs that each one starts from.
void Fuzz(ByteReader input);

inline void Require(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "It does not hold that %s.\n", what);
  std::abort();
}

inline void IgnoreWarning(const std::string& /*text*/) {}

inline std::FILE* Nowhere() {
  static std::FILE* const file = std::fopen("/dev/null", "w");
  return file;
}

// For this process alone, under $TMPDIR.
inline std::string ScratchPath() {
  const char* directory = std::getenv("TMPDIR");
  return std::string(directory == nullptr ? "/tmp" : directory) + "/truestack-fuzz." +
         std::to_string(getpid());
}

// Gives bytes a path. A pipe holds 64 KiB.
class BytesAsFile {
 public:
  explicit BytesAsFile(Bytes bytes, bool is_pipe = false) {
    int ends[2] = {-1, -1};
    if (!is_pipe || pipe(ends) != 0) ends[0] = ends[1] = memfd_create("input", 0);
    Require(write(ends[1], bytes.data(), bytes.size()) == std::ssize(bytes), "the input fits");
    if (ends[1] != ends[0]) close(ends[1]);
    fd_ = ends[0];
  }
  BytesAsFile(const BytesAsFile&) = delete;
  BytesAsFile& operator=(const BytesAsFile&) = delete;
  ~BytesAsFile() { close(fd_); }

  std::string path() const { return "/proc/self/fd/" + std::to_string(fd_); }

 private:
  int fd_;
};

}  // namespace truestack

// NOLINTNEXTLINE(misc-definitions-in-headers): a program has one fuzzer.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  truestack::Fuzz(truestack::ByteReader({data, size}));
  return 0;
}
