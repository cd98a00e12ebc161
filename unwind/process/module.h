// A file, or other named memory, that a recorded process mapped as code.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "unwind/elf/elf_file.h"
#include "unwind/elf/symbol_table.h"

namespace truestack {

// Everything is loaded on first use: most modules of a recording are never sampled.
class Module {
 public:
  using Finder = std::function<std::unique_ptr<ElfFile>(const Module&)>;

  Module(std::string path, std::string build_id, Finder find)
      : path_(std::move(path)), build_id_(std::move(build_id)), find_(std::move(find)) {}

  // As the recording gives them. The build ID may be empty.
  const std::string& path() const { return path_; }
  const std::string& build_id() const { return build_id_; }

  // False for generated code and the like.
  bool names_file() const {
    return (path_.starts_with('/') && !path_.starts_with("//")) || path_ == "[vdso]";
  }

  // Null if it was not found, or is not the file that was recorded.
  const ElfFile* file() const;
  const SymbolTable& symbols() const;

 private:
  std::string path_;
  std::string build_id_;
  Finder find_;
  mutable std::optional<std::unique_ptr<ElfFile>> file_;
  mutable std::optional<SymbolTable> symbols_;
};

}  // namespace truestack
