// Usage: cut_seeds DIRECTORY FILE...
// Cuts programs, recordings, truth files and reproducers into the inputs that each fuzzer's header
// describes.
#include <zstd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "unwind/elf/elf_file.h"
#include "unwind/elf/go_functions.h"
#include "unwind/elf/symbol_table.h"
#include "unwind/elf/test_elf.h"
#include "unwind/io/regular_file.h"
#include "unwind/perf_data/testing/test_recording.h"

namespace truestack {
namespace {

Bytes Start(Bytes bytes, size_t size) { return bytes.first(std::min(size, bytes.size())); }

class Seeds {
 public:
  explicit Seeds(std::filesystem::path root) : root_(std::move(root)) {}

  void AddFile(const std::string& path) {
    const std::string contents = ReadWholeFile(path).value();
    const Bytes bytes = AsBytes(contents);
    if (const auto file = ElfFile::Open(path); file.ok() && (*file)->arch() != nullptr) {
      AddTables(**file);
      AddCode(**file);
    } else if (path.ends_with(".data")) {
      AddRecording(bytes);
    } else if (path.ends_with(".truth")) {
      Write("truth_file_fuzzer", {}, bytes);
    } else if (path.ends_with(".repro")) {
      AddReproducer(bytes);
    }
  }

  // No fixture has these. Each is one function, or one member.
  void AddContainersAndSframe() {
    ByteWriter jit;
    jit.U32(0x4a695444).U32(1).U32(40).Zeros(28).U32(0).U32(58).Zeros(24).U64(0x5000).U64(16);
    Write("containers_fuzzer", {}, jit.U64(1).CString("f").bytes());
    ByteWriter zip;
    zip.Zeros(30).U8(1).Append(AsBytes("PK\1\2")).Zeros(20).U32(1).Zeros(18);
    Write("containers_fuzzer", {},
          zip.Append(AsBytes("PK\5\6")).Zeros(6).U16(1).U32(46).U32(31).U16(0).bytes());
    ByteWriter tags;
    tags.U64(DT_SYMTAB).U64(0x1000).U64(DT_GNU_HASH).U64(0x1000).U64(DT_STRTAB).U64(0x1000);
    Write("containers_fuzzer", {},
          AsBytes(TestElf(Aarch64(), {{".dynamic", std::string(AsText(tags.bytes())), 0x1000}})));
    ByteWriter index;
    index.U32(5).U32(1).U32(1).U32(2).U64(2).U64(0).U32(1).U32(0).U32(1).U32(0).U32(8);
    Write("package_fuzzer", {}, index.bytes());
    for (const uint8_t version : {1, 2, 3}) {
      ByteWriter sframe;
      sframe.U16(0xdee2).U8(version).U8(1).U32(0xf80003).U32(1).U32(1).U32(8).U32(0).U32(20);
      sframe.Zeros(version == 3 ? 8 : 4).U32(16).U32(0).U32(version == 3 ? 0 : 1).Align(48);
      if (version == 3) sframe.U16(1).Zeros(3);
      Write("sframe_fuzzer", {}, sframe.U8(0).U8(3).U8(8).bytes());
    }
  }

  // The recorder writes only one of the forms that perf does.
  void AddOtherForms() {
    for (const bool pipe : {false, true}) {
      for (const uint32_t compressed_type : {0, 81, 83}) {
        AddForm({.pipe = pipe, .compressed_type = compressed_type});
        AddForm({std::endian::big, 4, pipe, false, 96, compressed_type});
      }
    }
  }

 private:
  void Write(const char* fuzzer, const std::vector<uint8_t>& choices, Bytes bytes) {
    if (bytes.empty()) return;
    std::filesystem::create_directories(root_ / fuzzer);
    std::ofstream(root_ / fuzzer / std::to_string(++count_)) << AsText(choices) << AsText(bytes);
  }

  static uint8_t NumberOf(const ElfFile& file) {
    return std::ranges::find(Architectures(), file.arch()) - Architectures().begin();
  }

  void AddTables(const ElfFile& file) {
    constexpr size_t kSize = 1024;
    Write("cfi_fuzzer", {NumberOf(file), 0}, Start(file.FindSection(".eh_frame").bytes, kSize));
    Write("cfi_fuzzer", {NumberOf(file), 1}, Start(file.FindSection(".debug_frame").bytes, kSize));
    if (const Section header = file.eh_frame_header(); !header.bytes.empty())
      Write("cfi_fuzzer", {NumberOf(file), 2}, Start(file.BytesAt(header.address), kSize));

    const Section index = file.FindSection(".ARM.exidx");
    const Section table = file.FindSection(".ARM.extab");
    const uint8_t entries = std::min<size_t>(index.bytes.size() / 8, 32);
    const uint64_t start = table.bytes.empty() ? index.address : table.address;
    if (entries > 0 && index.address - start < kSize)
      Write("exidx_fuzzer", {entries},
            Start(file.BytesAt(start), index.address - start + entries * 8));

    // No seed is a Go program, so its functions stand in for Go's.
    std::vector<GoFunction> functions;
    const SymbolTable symbols(file);
    for (const FunctionSymbol& symbol : symbols.functions()) {
      if (functions.size() == 8 || (!functions.empty() && symbol.start < functions.back().end))
        break;
      functions.push_back({symbol.start, symbol.end, symbol.name, 0, AsBytes("\x02\x01\x20\x7f")});
    }
    if (!functions.empty())
      Write("go_fuzzer", {}, AsBytes(EncodeGoFunctions(Aarch64(), 4, functions)));
  }

  void AddCode(const ElfFile& file) {
    constexpr size_t kSize = 384;
    constexpr size_t kMostFunctions = 12;
    constexpr uint8_t kThumb = 1;
    constexpr uint8_t kInPlt = 8;
    const SymbolTable symbols(file);
    const size_t step = symbols.functions().size() / kMostFunctions + 1;
    for (size_t index = 0; index < symbols.functions().size(); index += step) {
      const FunctionSymbol& function = symbols.functions()[index];
      const uint8_t flags = (count_ % 4) << 1 | (function.thumb ? kThumb : 0);
      Write("code_fuzzer", {NumberOf(file), flags, static_cast<uint8_t>(count_)},
            Start(file.BytesAt(function.start), std::min(function.end - function.start, kSize)));
    }
    Write("code_fuzzer", {NumberOf(file), kInPlt, 0}, Start(file.FindSection(".plt").bytes, 96));
  }

  void AddRecording(Bytes bytes) {
    for (uint8_t command = 0; command < 8; ++command) Write("reader_fuzzer", {command}, bytes);
  }

  void AddForm(const perf::TestFormat& format) {
    constexpr uint64_t kManyFields = 0x13dbf;
    perf::TestRecording recording(
        format, {{.fields = kManyFields, .read_format = 0xf, .user_registers = 0x1c0},
                 {.type = 2, .fields = kManyFields, .id = 200}});
    recording.AddFeature(3, recording.String("host"));
    recording.AddFeature(6, recording.String("x86_64"));
    recording.AddComm("name", 1);
    for (const auto& [misc, start, path] :
         {std::tuple(1, 0xffff0000, "[kernel.kallsyms]_text"), std::tuple(2, 0x1000U, "//anon")}) {
      ByteWriter mmap = recording.Writer();
      mmap.U64(0).U64(start).U64(0x1000).U64(start).CString(path).Align(8);
      recording.AddKernelRecord(1, misc, mmap, 2);
    }
    for (uint64_t time = 3; time < 6; ++time) {
      recording.AddSample(
          {.time = time,
           .ip = 0x1010,
           .callchain = {-uint64_t{128}, 0xffff0110, -uint64_t{512}, 0x1010, 0x1020},
           .registers = {0x2000, 0x2000, 0x1010},
           .stack = std::string(32, '\1'),
           .filler = 1});
      recording.EndRound();
    }
    AddRecording(AsBytes(recording.Whole()));
  }

  void AddReproducer(Bytes bytes) {
    constexpr size_t kHeaderSize = 20;
    const Bytes frame = bytes.subspan(kHeaderSize, bytes.size() - kHeaderSize - sizeof(uint64_t));
    std::string contents(ZSTD_getFrameContentSize(frame.data(), frame.size()), '\0');
    ZSTD_decompress(contents.data(), contents.size(), frame.data(), frame.size());
    for (const uint8_t command : {0, 1, 2}) Write("archive_fuzzer", {command}, AsBytes(contents));
    Write("archive_fuzzer", {3}, frame);
  }

  std::filesystem::path root_;
  int count_ = 0;
};

}  // namespace
}  // namespace truestack

// NOLINTNEXTLINE(bugprone-exception-escape): its message is all that there is to say.
int main(int argc, char** argv) {
  if (argc < 2) return 2;
  truestack::Seeds seeds(argv[1]);
  for (const char* path : std::span(argv, argc).subspan(2)) seeds.AddFile(path);
  seeds.AddOtherForms();
  seeds.AddContainersAndSframe();
}
