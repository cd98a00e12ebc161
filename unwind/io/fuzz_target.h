// What each fuzzer defines, and the little that they share.
#pragma once

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string>

#include "unwind/io/byte_reader.h"
#include "unwind/io/descriptor.h"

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
    Pipe pipe = is_pipe ? Pipe::Open() : Pipe();
    file_ = pipe ? std::move(pipe.reader) : Descriptor::InMemory("input");
    Require((pipe ? pipe.writer : file_).Write(AsText(bytes)), "the input fits");
  }

  std::string path() const { return file_.path(); }

 private:
  Descriptor file_;
};

}  // namespace truestack

// NOLINTNEXTLINE(misc-definitions-in-headers): a program has one fuzzer.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  truestack::Fuzz(truestack::ByteReader({data, size}));
  return 0;
}
