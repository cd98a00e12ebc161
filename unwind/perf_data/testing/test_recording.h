// Lays out recordings for tests, straight from the format's definition. It shares no code and no
// constant with the reader, so that one mistake cannot cancel out.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "unwind/io/byte_writer.h"

namespace truestack::perf {

struct TestEvent {
  uint32_t type = 1;
  uint64_t config = 0;
  uint64_t fields = 0x7;  // IP, TID, TIME.
  uint64_t read_format = 0;
  uint64_t branch_sample_type = 0;
  uint64_t user_registers = 0;
  bool sample_id_all = true;
  uint64_t precision = 0;
  uint64_t id = 100;
  std::vector<int> flags;  // The numbers of further one-bit fields to set.
};

struct TestSample {
  uint64_t time = 0;
  uint64_t ip = 0;
  uint32_t pid = 0;
  uint32_t tid = 0;
  uint32_t cpu = 0;
  uint64_t period = 0;
  std::vector<uint64_t> callchain;
  std::vector<uint64_t> registers;
  std::string stack;
  uint32_t filler = 0;  // How many items each of the other variable fields has.
};

struct TestFormat {
  std::endian order = std::endian::little;
  int word_size = 8;
  bool pipe = false;
  bool legacy_magic = false;
  uint32_t attr_size = 128;
  uint32_t compressed_type = 0;  // 81, 83, or 0 for none.
  size_t chunk_size = 200;       // How many bytes go into one compressed record.
};

class TestRecording {
 public:
  explicit TestRecording(TestFormat format = {}, std::vector<TestEvent> events = {{}})
      : format_(format), events_(std::move(events)) {}

  ByteWriter Writer() const { return ByteWriter(format_.order); }
  ByteWriter String(std::string_view text) const;
  ByteWriter Attr(const TestEvent& event) const;

  void AddFeature(int number, const ByteWriter& section);
  void AddRecord(uint32_t type, uint16_t misc, const ByteWriter& body);
  // Ends the body with the fields that sample_id_all asks for.
  void AddKernelRecord(uint32_t type, uint16_t misc, ByteWriter body, uint64_t time,
                       size_t event = 0);
  void AddSample(const TestSample& sample, size_t event = 0);
  void AddComm(std::string_view name, uint64_t time, size_t event = 0);
  void AddPayload(std::string_view bytes) { pieces_.push_back({.bytes = std::string(bytes)}); }
  void EndRound() { AddRecord(68, 0, Writer()); }

  // The records alone, as in one of the files of a directory.
  std::string Data() const;
  // What comes before them.
  std::string Start() const;
  std::string Whole() const;

 private:
  struct Piece {
    std::string bytes;
    bool is_kernels = false;  // Only those are compressed.
  };

  std::string Record(uint32_t type, uint16_t misc, const ByteWriter& body) const;
  ByteWriter Magic() const;
  std::string PipeStart() const;

  TestFormat format_;
  std::vector<TestEvent> events_;
  std::map<int, std::string> features_;
  std::vector<Piece> pieces_;
};

}  // namespace truestack::perf
