// Fuzzes reproducers: their container, and the recording and ELF files inside it.
//
// The input is a byte that picks the command, and then the contents, which are compressed and given
// a right checksum here. One choice takes the rest as the zstd frame itself.
#include <xxhash.h>
#include <zstd.h>

#include <filesystem>

#include "unwind/explain/explain.h"
#include "unwind/explain/explanation_text.h"
#include "unwind/io/byte_writer.h"
#include "unwind/io/fuzz_target.h"
#include "unwind/output/script.h"
#include "unwind/repro/archive.h"

namespace truestack {
namespace {

enum Choice { kScript, kScriptFromCode, kExplain, kRawFrame, kChoices };

std::string Compressed(Bytes contents) {
  constexpr int kQuickestLevel = -100;
  std::string frame(ZSTD_compressBound(contents.size()), '\0');
  frame.resize(
      ZSTD_compress(frame.data(), frame.size(), contents.data(), contents.size(), kQuickestLevel));
  return frame;
}

void RunCommand(int choice, const std::string& root) {
  const std::string input = root + '/' + kRecordingEntry;
  const FileSearch search = {.symfs = {root + '/' + kSymfsEntry}, .is_sealed = true};
  if (choice == kExplain) {
    const auto result = Explain({{.input = input, .search = search}, /*sample=*/0}, IgnoreWarning);
    if (result.ok()) ExplanationText(*result);
    return;
  }
  const MethodSet without_tables = {Method::kCode, Method::kSignal, Method::kFramePointer,
                                    Method::kLinkRegister};
  ScriptOptions options = {{.input = input, .search = search}, ScriptFormat::kJsonLines};
  if (choice == kScriptFromCode) options.methods = without_tables;
  options.threads = 1;
  RunScript(options, Nowhere(), IgnoreWarning).IgnoreError();
}

}  // namespace

void Fuzz(ByteReader input) {
  const int choice = input.U8() % kChoices;
  const Bytes rest = input.Rest();
  ByteWriter packed;
  packed.Append(AsBytes(kReproducerMagic)).U32(1);
  packed.Append(choice == kRawFrame ? rest : AsBytes(Compressed(rest)));
  packed.U64(XXH3_64bits(packed.bytes().data(), packed.size()));
  const absl::StatusOr<Archive> archive = UnpackArchive("input", packed.bytes());
  if (!archive.ok()) return;
  const std::string root = ScratchPath();
  if (WriteTree(*archive, root).ok()) RunCommand(choice, root);
  std::filesystem::remove_all(root);
}

}  // namespace truestack
