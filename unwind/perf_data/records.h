// The contents of a recording, decoded. Views point into the reader's buffer and last until it
// moves on to the next record.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "unwind/io/byte_reader.h"
#include "unwind/perf_data/format.h"

namespace truestack::perf {

// The parts of perf_event_attr that say what a sample holds.
struct Event {
  std::string name;
  uint32_t type = 0;
  uint64_t config = 0;
  uint64_t period = 0;  // A frequency, with kFlagFrequency.
  uint64_t sample_fields = 0;
  uint64_t read_format = 0;
  uint64_t flags = 0;
  uint64_t branch_sample_type = 0;
  uint64_t user_registers = 0;
  uint32_t user_stack_size = 0;
  uint16_t max_stack = 0;  // 0 for the kernel's default.
  std::vector<uint64_t> ids;
  int32_t clock_id = 0;  // With kFlagUseClockId.
  uint32_t breakpoint_type = 0;
  uint64_t breakpoint_address = 0;

  // It is a uprobe, and the kernel is new enough to add the word at SP to a function's first chain.
  bool may_add_caller = false;

  // `perf record --off-cpu` makes it. Newer versions keep each sample inside its raw field.
  bool is_off_cpu() const {
    return type == kTypeSoftware && config == kSoftwareBpfOutput && name.starts_with("offcpu-time");
  }
  bool has_chain_in_raw() const { return (sample_fields & kSampleRaw) && is_off_cpu(); }
  bool has_chain_in_branches() const { return branch_sample_type & kBranchCallStack; }
  bool has_dump() const { return sample_fields & kSampleStackUser; }
  bool has_call_graph() const {
    return (sample_fields & (kSampleCallchain | kSampleStackUser)) || has_chain_in_raw();
  }
  uint64_t recorded_registers() const {
    return (sample_fields & kSampleRegsUser) ? user_registers : 0;
  }

  bool operator==(const Event&) const = default;
};

enum class Mode { kFile, kPipe, kDirectory };

// What a recording says about itself.
struct Header {
  std::endian byte_order = std::endian::little;
  std::deque<Event> events;  // A pipe may add more, which must not move the earlier ones.
  std::string arch;          // As `uname -m` prints it.
  std::string tool_version;
  std::string cpu_description;
  std::vector<std::string> command_line;
  // Raw bytes, by path. Some are padded or shortened, so compare with BuildIdMatches().
  std::map<std::string, std::string, std::less<>> build_ids;
  std::string hostname;
  std::string os_release;
  std::optional<int32_t> clock_id;  // As for clock_gettime(). None for perf's own clock.
  bool compressed = false;
  Mode mode = Mode::kFile;
  std::string kcore_directory;  // Where `perf record --kcore` has copied the kernel's lists.
  // By path, for files with no build ID. Only our own recordings have them.
  std::map<std::string, std::string, std::less<>> file_digests;
  // Nanoseconds since 1970. The recording had ended by then. None if it comes through a pipe.
  std::optional<int64_t> written_at;
};

// 64-bit words in the recording's byte order.
class Words {
 public:
  Words() = default;
  Words(Bytes bytes, std::endian order) : bytes_(bytes), order_(order) {}
  explicit Words(std::span<const uint64_t> native)
      : bytes_(reinterpret_cast<const uint8_t*>(native.data()), native.size_bytes()) {}

  Bytes bytes() const { return bytes_; }
  std::endian order() const { return order_; }
  size_t size() const { return bytes_.size() / 8; }
  uint64_t operator[](size_t index) const { return ByteReader(bytes_, order_).At(index * 8).U64(); }

 private:
  Bytes bytes_;
  std::endian order_ = std::endian::native;
};

// How often an event occurred since its counter was last read.
struct EventCount {
  const Event* event;
  uint64_t count;
};

struct Sample {
  const Event* event = nullptr;
  uint16_t cpu_mode = kMiscUser;
  uint16_t converted = 0;  // The kMiscConverted bits. If any is set, the callchain is finished.
  // Where these fields are, or would be, in the record's body. Set by the decoder.
  uint16_t callchain_offset = 0;
  uint16_t registers_offset = 0;
  uint64_t ip = 0;
  uint64_t data_address = 0;  // With kSampleAddr, such as the one that faulted.
  uint32_t cpu = 0;
  uint64_t period = 0;
  // With the user's part, wherever the recording keeps that, unless the reader is copying it.
  Words callchain;
  Words branches;  // Three for each: from where, to where, and flags.
  uint64_t register_abi = kAbiNone;
  Words registers;     // One for each bit of event->user_registers; none with kAbiNone.
  Bytes stack;         // From SP up, as far as the kernel could read.
  Bytes later_fields;  // What follows the stack, such as weights, as stored.
  // Of each counter that was read with the sample. Set by CounterDeltas.
  std::span<const EventCount> counts;

  // perf takes one off the return addresses that it unwinds, but not off those in a callchain.
  bool is_shown_minus_one() const { return !stack.empty() || (converted & kMiscConvertedMinusOne); }
};

struct Mmap {
  uint64_t start = 0;
  uint64_t size = 0;
  uint64_t file_offset = 0;
  bool executable = true;
  bool kernel = false;
  std::string_view path;
  std::string_view build_id;  // Empty unless the record itself carries one.
  bool guest = false;         // In a virtual machine, so in none of the host's address spaces.
  // Of the file. 0 if not recorded, as the generation is for what was mapped before perf started.
  uint32_t device_major = 0;
  uint32_t device_minor = 0;
  uint64_t inode = 0;
  uint64_t generation = 0;
  bool is_function = false;  // The kernel has generated one, and `path` is its name.
};

struct Comm {
  std::string_view name;
  bool exec = false;
};

struct Fork {
  int32_t parent_pid = 0;
  int32_t parent_tid = 0;
  // perf made it up for a task that was already running. Its own mappings follow, so it inherits
  // none.
  bool synthesized = false;
};

struct Exit {};

struct Record {
  int32_t pid = -1;
  int32_t tid = -1;
  uint64_t time = 0;
  // std::monostate for a record that says nothing about stacks.
  std::variant<std::monostate, Sample, Mmap, Comm, Fork, Exit> body;
  Bytes bytes;            // As stored, with its header.
  bool has_time = false;  // Set by the decoder.
};

}  // namespace truestack::perf
