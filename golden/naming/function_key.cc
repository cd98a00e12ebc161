#include "golden/naming/function_key.h"

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "unwind/output/escape.h"

namespace truestack {
namespace {

std::string ModuleKey(std::string_view path) {
  if (path.starts_with('[')) return Printable(path, " ");
  if (path.starts_with("//") || !path.starts_with('/')) return "[anonymous]";
  const std::string_view file = path.substr(path.rfind('/') + 1);
  if (file.ends_with(".so")) return Printable(file, " ");
  const size_t version = file.find(".so.");
  return version == std::string_view::npos ? std::string(kProgram)
                                           : Printable(file.substr(0, version + 3), " ");
}

}  // namespace

FunctionKey KeyOfPlugin(std::string_view path) {
  return {Printable(path.substr(path.rfind('/') + 1), " "), "[loaded]"};
}

FunctionKey KeyOfFunction(std::string_view module_path, std::string_view name) {
  // Compilers number their clones of a function, and the numbers change from build to build.
  for (const char* suffix : {".part.", ".isra.", ".constprop.", ".lto_priv.", ".llvm.", ".cold."})
    name = name.substr(0, name.find(suffix));
  if (name.ends_with(".cold")) name.remove_suffix(5);
  name = name.substr(0, name.find('@'));
  const std::string words =
      absl::StrJoin(absl::StrSplit(Printable(name), ' ', absl::SkipEmpty()), " ");
  return {ModuleKey(module_path), words.empty() ? std::string(kUnnamed) : words};
}

}  // namespace truestack
