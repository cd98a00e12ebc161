// Shows libdw one unit of a .dwp file, as if that were a .dwo file of its own.
#pragma once

#include <elfutils/libdw.h>

#include <memory>

#include "unwind/elf/elf_file.h"
#include "unwind/symbols/package_tables.h"

namespace truestack {

class PackagedUnit {
 public:
  // `skeleton` is a unit of `program`. Null if `package` lacks the rest of it. The files must
  // outlive the result.
  static std::unique_ptr<PackagedUnit> Open(const ElfFile& package, const ElfFile& program,
                                            Dwarf_Die skeleton);

  Dwarf_Die root() const { return root_; }
  // libdw cannot tell, as it does not know the skeleton.
  CodeRanges RangesOf(Dwarf_Die& die) const;

 private:
  std::unique_ptr<Elf, int (*)(Elf*)> elf_{nullptr, elf_end};
  std::unique_ptr<Dwarf, int (*)(Dwarf*)> dwarf_{nullptr, dwarf_end};
  Dwarf_Die root_ = {};
  Bytes info_;
  uint8_t offset_size_ = 0;
  SplitAddresses addresses_;
};

}  // namespace truestack
