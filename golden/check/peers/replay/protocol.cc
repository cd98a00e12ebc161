#include "golden/check/peers/replay/protocol.h"

#include <cstdio>

namespace truestack::replay {
namespace {

constexpr std::array kFileFields = {&LoadedFile::bias,      &LoadedFile::code_start,
                                    &LoadedFile::code_end,  &LoadedFile::eh_frame_header,
                                    &LoadedFile::fde_table, &LoadedFile::fde_count,
                                    &LoadedFile::exidx,     &LoadedFile::exidx_size};

Process DecodeProcess(ByteReader in) {
  Process process = {std::string(in.CString()), in.U32(), in.U32(), in.U8() != 0};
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

void Encode(const Process& process, ByteWriter& out) {
  out.CString(process.arch).U32(process.word_size).U32(process.pc);
  out.U8(process.is_big_endian ? 1 : 0);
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
