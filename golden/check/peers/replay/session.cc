#include "golden/check/peers/replay/session.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>

#include "unwind/io/descriptor.h"

namespace truestack::replay {
namespace {

Bytes MapFile(const std::string& path) {
  const Descriptor file = Descriptor::Open(path.c_str(), O_RDONLY);
  if (!file) return {};
  const auto size = static_cast<size_t>(lseek(file.get(), 0, SEEK_END));
  const void* data = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0);
  return data == MAP_FAILED ? Bytes() : Bytes(static_cast<const uint8_t*>(data), size);
}

constexpr std::array kFileFields = {
    &LoadedFile::bias,          &LoadedFile::code_start,      &LoadedFile::code_end,
    &LoadedFile::text,          &LoadedFile::text_size,       &LoadedFile::eh_frame,
    &LoadedFile::eh_frame_size, &LoadedFile::eh_frame_header, &LoadedFile::eh_frame_header_size,
    &LoadedFile::fde_table,     &LoadedFile::fde_count,       &LoadedFile::exidx,
    &LoadedFile::exidx_size};

Process DecodeProcess(ByteReader in) {
  Process process = {std::string(in.CString()), in.U32(), in.U32(), in.U8() != 0};
  for (uint8_t& column : process.columns) column = in.U8();
  while (!in.done()) {
    LoadedFile& file = process.files.emplace_back();
    file.path = in.CString();
    for (const auto field : kFileFields) file.*field = in.U64();
    file.has_debug_frame = in.U8() != 0;
    for (uint32_t count = in.U32(); count > 0; --count)
      file.segments.push_back({in.U64(), in.U64(), in.U64()});
  }
  return process;
}

Capture DecodeCapture(ByteReader in) {
  Capture capture = {.known_registers = in.U64()};
  for (size_t reg = 0; reg < capture.registers.size(); ++reg) {
    if (capture.Has(reg)) capture.registers[reg] = in.U64();
  }
  capture.stack_start = in.U64();
  capture.stack = in.Rest();
  return capture;
}

bool Receive(std::string& message) {
  std::array<uint8_t, 4> size;
  if (std::fread(size.data(), 1, size.size(), stdin) != size.size()) return false;
  message.resize(ByteReader(size).U32());
  return std::fread(message.data(), 1, message.size(), stdin) == message.size();
}

void Send(Bytes message) {
  ByteWriter out;
  out.U32(message.size()).Append(message);
  std::fwrite(out.bytes().data(), 1, out.size(), stdout);
  std::fflush(stdout);
}

}  // namespace

Memory::Memory(const Process& process)
    : word_size_(static_cast<int>(process.word_size)),
      byte_order_(process.is_big_endian ? std::endian::big : std::endian::little) {
  for (const LoadedFile& file : process.files) {
    const ByteReader bytes(files_.emplace_back(MapFile(file.path)));
    for (const Segment& segment : file.segments)
      regions_.push_back({segment.address, segment.size, bytes.At(segment.file_offset).Rest()});
  }
}

Memory::~Memory() {
  for (const Bytes file : files_) munmap(const_cast<uint8_t*>(file.data()), file.size());
}

bool Memory::ReadWord(const Capture& capture, uint64_t address, uint64_t& word) const {
  const auto read = [&](Bytes bytes, uint64_t start) {
    ByteReader in = ByteReader(bytes, byte_order_).At(address - start);
    word = in.Word(word_size_);
    return in.ok();
  };
  return read(capture.stack, capture.stack_start) || read(InFiles(address), address);
}

Bytes Memory::InFiles(uint64_t address) const {
  for (const Region& region : regions_) {
    if (address - region.start < region.size)
      return ByteReader(region.bytes).At(address - region.start).Rest();
  }
  return {};
}

void Encode(const Process& process, ByteWriter& out) {
  out.CString(process.arch).U32(process.word_size).U32(process.pc);
  out.U8(process.is_big_endian ? 1 : 0).Append(process.columns);
  for (const LoadedFile& file : process.files) {
    out.CString(file.path);
    for (const auto field : kFileFields) out.U64(file.*field);
    out.U8(file.has_debug_frame ? 1 : 0).U32(file.segments.size());
    for (const Segment& segment : file.segments)
      out.U64(segment.address).U64(segment.file_offset).U64(segment.size);
  }
}

void Encode(const Capture& capture, ByteWriter& out) {
  out.U64(capture.known_registers);
  for (size_t reg = 0; reg < capture.registers.size(); ++reg) {
    if (capture.Has(reg)) out.U64(capture.registers[reg]);
  }
  out.U64(capture.stack_start).Append(capture.stack);
}

int Serve(const SessionMaker& make_session, const std::string& greeting) {
  Send(AsBytes(greeting));
  std::array<std::unique_ptr<Session>, kSlots> sessions;
  std::vector<uint64_t> addresses;
  for (std::string message; Receive(message);) {
    ByteReader in(AsBytes(message));
    const auto request = static_cast<Request>(in.U8());
    std::unique_ptr<Session>& session = sessions[in.U8() % kSlots];
    if (request == Request::kProcess) {
      session = make_session(DecodeProcess(in));
      continue;
    }
    if (session == nullptr) return 2;
    addresses.clear();
    ByteWriter answer;
    answer.U8(session->Unwind(DecodeCapture(in), addresses) ? 1 : 0);
    for (const uint64_t address : addresses) answer.U64(address);
    Send(answer.bytes());
  }
  return 0;
}

}  // namespace truestack::replay
