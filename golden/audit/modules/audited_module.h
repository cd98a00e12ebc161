// One file's code, cut into functions, with the tables and the source lines of each.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "unwind/engine/code/callees.h"
#include "unwind/engine/tables/module_tables.h"
#include "unwind/symbols/source_lines.h"

namespace truestack::audit {

// What one entry of a table covers, or else one symbol, or else the code between them.
struct Function {
  uint64_t start;
  uint64_t end;
  const FunctionSymbol* symbol = nullptr;          // It may start sooner.
  std::optional<TableEntry> table = std::nullopt;  // One that holds at every instruction.
  std::string_view stubs = "";                     // Their section, if that is what it is.
  bool is_bare = false;  // Nothing says that a function starts here. It may be data, or several.
  bool is_toolchains = false;

  bool starts_symbol() const { return symbol != nullptr && symbol->start == start; }
  // As opposed to a part of a function, which is entered with that one's frame.
  bool may_be_called() const {
    return symbol == nullptr ||
           (starts_symbol() && symbol->name.find(".cold") == std::string_view::npos);
  }
  // Hand-written helpers that only their own module can call follow conventions of their own.
  bool is_private() const { return symbol == nullptr || symbol->is_local || is_toolchains; }
};

struct SourcePosition {
  const std::string* file = nullptr;  // Null if it is not known. It lasts as long as the module.
  int line = 0;
};

// Whether it says what holds at the first instruction of any function.
bool IsRowOfEntry(const TableRow& row, const Architecture& arch);

// For a function's first row: it is called with its return address in a register other than LR.
bool HasOwnLinkRegister(const TableRow& row, const Architecture& arch);

// Addresses are those that the file was linked at.
class AuditedModule {
 public:
  // The module has a file, of a described architecture. A function has the most trusted table that
  // covers it, or that of the `only` format.
  explicit AuditedModule(const Module& module, std::optional<Method> only = std::nullopt);

  const Module& module() const { return module_; }
  const Architecture& arch() const { return code_.arch(); }
  const CodeReader& code() const { return code_; }
  Callees& callees() { return callees_; }

  bool HasTable(Method format) const;
  const std::vector<Function>& functions() const { return functions_; }  // In order.
  const Function* FunctionAt(uint64_t address) const;
  // They cover it. There are none if it has no table.
  std::vector<TableRow> RowsOf(const Function& function) const;
  std::optional<TableRow> RowAt(uint64_t address) const;
  // From a table that holds only at calls.
  std::optional<TableRow> RowForCallAt(uint64_t address) const;

  // Of a symbol, it is as the file has it.
  std::string NameOf(const Function& function) const;
  // A table's entry may cover several symbols.
  std::string NameAt(uint64_t address) const;
  // The ways to decode an instruction that is known to be one. There is at least one.
  Readings ReadingsAt(uint64_t address) const;
  // For a call. One that only reads the PC, say, does not.
  bool MayThrowAt(uint64_t address) const;
  // It only gives its return address, which is how i686 reads its PC.
  bool IsPcThunk(uint64_t address) const;
  std::string Disassemble(uint64_t address) const;
  SourcePosition SourceAt(uint64_t address);

 private:
  void CutSection(const Section& section, const std::vector<TableEntry>& entries);
  void CutGap(uint64_t start, uint64_t end);
  void CutBareCode(uint64_t start, uint64_t end);

  const Module& module_;
  const ModuleTables tables_;
  const std::unique_ptr<Decoder> decoder_;
  const CodeReader code_;
  Callees callees_;
  std::vector<TableEntry> entries_for_calls_;
  std::vector<uint64_t> cuts_;  // Where bare code is known to be divided.
  std::vector<Function> functions_;
  std::optional<SourceLines> lines_;
  std::map<const char*, std::string> files_;
};

}  // namespace truestack::audit
