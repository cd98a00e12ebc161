// Go's table of functions, .gopclntab, as Go 1.18 and later write it. The runtime needs it for its
// own tracebacks, so stripping leaves it. The layout is that of runtime/symtab.go.
#pragma once

#include <mutex>
#include <optional>
#include <vector>

#include "unwind/elf/elf_file.h"

namespace truestack {

struct GoFunction {
  // Values of `flags`.
  static constexpr uint8_t kWritesSp = 2;  // By more than a constant, which the table cannot tell.
  static constexpr uint8_t kIsAssembly = 4;

  uint64_t start = 0;
  uint64_t end = 0;  // With the padding after it.
  std::string_view name;
  uint8_t flags = 0;
  Bytes frame_sizes;    // For GoValues. Empty for a C function that Go's linker has placed.
  uint64_t offset = 0;  // Of its record, in the table.
};

// Steps through a function's runs of instructions, each of which has one value.
class GoValues {
 public:
  GoValues(Bytes encoded, uint64_t start, int quantum)
      : in_(encoded), quantum_(quantum), end_(start) {}

  bool Next();
  // Goes on to the run that holds the address.
  std::optional<int32_t> SkipTo(uint64_t address);

  uint64_t end() const { return end_; }
  int32_t value() const { return static_cast<int32_t>(value_); }
  size_t bytes_read() const { return in_.position(); }

 private:
  ByteReader in_;
  int quantum_;
  uint64_t end_;
  uint32_t value_ = UINT32_MAX;
};

struct GoSource {
  std::string_view function;
  std::string_view file;  // Empty if unknown.
  int line = 0;
};

class GoFunctions {
 public:
  // Null unless the file has such a table. The result points into the file.
  static std::unique_ptr<GoFunctions> Of(const ElfFile& file);

  uint64_t address() const { return table_.address; }
  // The size that every instruction's is a multiple of.
  int quantum() const { return quantum_; }
  size_t size() const { return count_; }

  // These give nothing for a damaged record.
  std::optional<GoFunction> At(size_t index) const;
  std::optional<GoFunction> Find(uint64_t address) const;
  std::optional<GoFunction> Named(std::string_view name) const;  // It reads the whole table.

  // How far SP is below where it was at the function's entry.
  GoValues FrameSizes(const GoFunction& function) const {
    return {function.frame_sizes, function.start, quantum_};
  }
  // The calls that are inlined at the address, innermost first, and last the function itself.
  std::vector<GoSource> SourcesAt(uint64_t address) const;
  std::vector<ElfSymbol> Symbols() const;
  // Whether it runs first after a recovery from a panic, in a version that leaves the frame pointer
  // stale there. `has_record` says that the function has made a frame record.
  bool MayFollowCarelessRecovery(const GoFunction& function, uint64_t address,
                                 bool has_record) const;
  // Whether that frame pointer is the one of the function at `entry`.
  bool LeavesStaleRecord(uint64_t entry) const;

 private:
  GoFunctions(const ElfFile& file, Section table) : file_(file), table_(table) {}

  bool ReadHeader();
  ByteReader Reader(uint64_t offset) const {
    return ByteReader(table_.bytes, file_.byte_order()).At(offset);
  }
  std::optional<int32_t> ValueAt(uint32_t values, const GoFunction& function, uint64_t pc) const;
  GoSource LineAt(const GoFunction& function, uint64_t pc) const;
  std::vector<uint64_t> ReadModuleData() const;
  uint64_t FindFunctionData() const;

  struct Inlined;
  // `base` is where the functions' data is.
  std::optional<Inlined> InlinedAt(const GoFunction& function, uint64_t pc, uint64_t base) const;

  const ElfFile& file_;
  const Section table_;
  bool is_before_1_20_ = false;
  int quantum_ = 1;
  size_t count_ = 0;
  uint64_t text_ = 0;
  // Offsets of the table's parts.
  uint64_t names_ = 0;
  uint64_t units_ = 0;
  uint64_t files_ = 0;
  uint64_t values_ = 0;
  uint64_t records_ = 0;
  mutable std::once_flag has_sought_function_data_;
  mutable uint64_t function_data_ = 0;
};

// A table of these functions alone, which rise, with no source lines.
std::string EncodeGoFunctions(const Architecture& arch, int quantum,
                              const std::vector<GoFunction>& functions);

}  // namespace truestack
