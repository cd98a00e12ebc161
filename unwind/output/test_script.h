// Makes up recordings for tests, and runs `script` and `info` on them.
#pragma once

#include <string>
#include <vector>

#include "unwind/output/info.h"
#include "unwind/output/script.h"

namespace truestack {

struct Printed {
  std::string error;  // Empty if there was none.
  std::string text;
  std::vector<std::string> warnings;

  std::vector<std::string> Lines() const;
};

Printed PrintScript(const std::string& input, ScriptOptions options = {});
Printed PrintInfo(const std::string& input, InfoFormat format, InventoryOptions options = {});
// The perf format with `-F fields`.
ScriptOptions WithFields(const std::string& fields);

// One of the programs of testdata/, by absolute path.
std::string TestProgram(const std::string& name);

// Record N, counting from 1, has the time N seconds.
class FakeRecording {
 public:
  explicit FakeRecording(const std::string& arch = "x86_64", uint64_t more_fields = 0);

  perf::Header& header() { return header_; }

  void Add(int32_t pid, int32_t tid, decltype(perf::Record::body) body);
  void AddBytes(std::string_view record) { records_ += record; }
  void Map(int32_t pid, uint64_t start, std::string_view path, uint64_t size = 0x100000);
  void Sample(int32_t pid, uint64_t ip) { Add(pid, pid, perf::Sample{.ip = ip, .period = 7}); }
  // `addresses` are the kernel's or the user's, according to `cpu_mode`.
  void SampleChain(int32_t pid, uint16_t cpu_mode, std::vector<uint64_t> addresses);

  // Returns the file's path.
  std::string Write() const;

 private:
  perf::Header header_;
  std::string records_;
  uint64_t time_ = 0;
};

}  // namespace truestack
