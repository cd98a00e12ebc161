// What an unwinding library is given, what it gives back, and how both travel to the program that
// calls it. This folder is also compiled for each guest architecture, so it uses nothing but the
// standard library.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "unwind/io/byte_reader.h"
#include "unwind/io/byte_writer.h"

namespace truestack::replay {

struct Segment {
  uint64_t address = 0;
  uint64_t file_offset = 0;
  uint64_t size = 0;
};

// A file that is mapped as code. Addresses are those of the process, and 0 for an absent table.
struct LoadedFile {
  std::string path;
  uint64_t bias = 0;  // What the loader added to its link-time addresses.
  uint64_t code_start = 0;
  uint64_t code_end = 0;
  uint64_t text = 0;
  uint64_t text_size = 0;
  uint64_t eh_frame = 0;
  uint64_t eh_frame_size = 0;
  uint64_t eh_frame_header = 0;
  uint64_t eh_frame_header_size = 0;
  uint64_t fde_table = 0;  // The sorted table in that header.
  uint64_t fde_count = 0;
  uint64_t exidx = 0;
  uint64_t exidx_size = 0;
  bool has_debug_frame = false;
  std::vector<Segment> segments;
};

inline constexpr size_t kRegisters = 35;

struct Process {
  std::string arch;
  uint32_t word_size = 0;
  uint32_t pc = 0;  // A register's number in a Capture.
  bool is_big_endian = false;
  std::array<uint8_t, kRegisters> columns = {};  // Each register's DWARF number.
  std::vector<LoadedFile> files;
};

struct Capture {
  uint64_t known_registers = 0;  // A mask.
  std::array<uint64_t, kRegisters> registers;
  uint64_t stack_start = 0;
  Bytes stack;

  bool Has(size_t reg) const { return reg < registers.size() && (known_registers >> reg & 1) != 0; }
  // No true stack is deeper, and no library notices when it goes in circles.
  size_t max_frames() const { return stack.size() / 4 + 8; }
};

// A library's state, with its caches, for a process whose mappings do not change.
class Session {
 public:
  virtual ~Session() = default;

  // Appends the sampled PC, then return addresses. Returns whether the library says that it reached
  // the outermost frame.
  virtual bool Unwind(const Capture& capture, std::vector<uint64_t>& addresses) = 0;
};

using SessionMaker = std::function<std::unique_ptr<Session>(Process)>;

// The memory that a library may read, as perf serves it: the captured stack, and the mapped files.
class Memory {
 public:
  explicit Memory(const Process& process);
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;
  ~Memory();

  bool ReadWord(const Capture& capture, uint64_t address, uint64_t& word) const;
  // From `address` to the end of its file. Empty if no segment has it.
  Bytes InFiles(uint64_t address) const;

 private:
  struct Region {
    uint64_t start;
    uint64_t size;
    Bytes bytes;  // To the end of the file, for a word may straddle the segment's end.
  };

  int word_size_;
  std::endian byte_order_;
  std::vector<Bytes> files_;
  std::vector<Region> regions_;
};

// Each message between truestack and a replay program is a 32-bit size, then that many bytes. The
// program first greets with why its library cannot be loaded, or with nothing. It then keeps each
// process in the slot named, and answers each capture.
inline constexpr size_t kSlots = 16;

// A request is one of these, a byte for the slot, and then its subject.
enum class Request : uint8_t { kProcess, kCapture };

void Encode(const Process& process, ByteWriter& out);
void Encode(const Capture& capture, ByteWriter& out);

// Serves the standard streams until they end. An answer is a byte that claims completeness, then
// 64-bit addresses. Returns the program's exit code.
int Serve(const SessionMaker& make_session, const std::string& greeting = "");

}  // namespace truestack::replay
