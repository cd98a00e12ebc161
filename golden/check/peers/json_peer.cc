#include "golden/check/peers/json_peer.h"

#include <fmt/format.h>

#include "absl/strings/escaping.h"
#include "golden/check/grade/peer_recording.h"
#include "golden/check/peers/asked_peer.h"
#include "golden/check/peers/printing_peer.h"
#include "unwind/engine/walk/user_state.h"
#include "unwind/io/status_macros.h"
#include "unwind/output/escape.h"

namespace truestack {
namespace {

// Without the last comma.
void CloseList(std::string& text, char bracket) {
  if (text.back() == ',') text.pop_back();
  text += bracket;
}

class JsonPeer final : public AskedPeer {
 public:
  JsonPeer(std::string name, PeerCommand command, Seconds patience)
      : AskedPeer(std::move(command), patience), name_(std::move(name)) {
    report_.version = "unknown";
  }

 private:
  bool CanAsk(const perf::Sample& /*sample*/, const Task& task) const override {
    return task.arch != nullptr;
  }

  absl::StatusOr<bool> Ask(const perf::Record& record, const Task& task,
                           PeerStack& stack) override {
    constexpr size_t kLongestAnswer = 16 << 20;
    ASSIGN_OR_RETURN(const std::string question, LineOf(record, task));
    const auto line = process().Send(question) ? process().ReadLine(kLongestAnswer) : std::nullopt;
    if (!line) return false;
    const absl::StatusOr<PrintedSample> answer = ParseJsonLine(*line);
    if (!answer.ok()) {
      return absl::InvalidArgumentError(fmt::format("{}: malformed answer: {}: \"{}\"", name_,
                                                    std::string(answer.status().message()),
                                                    Printable(line->substr(0, 100))));
    }
    ToPeerStack(*answer, task, std::get<perf::Sample>(record.body), stack);
    return true;
  }

  absl::StatusOr<std::string> LineOf(const perf::Record& record, const Task& task) {
    const auto& sample = std::get<perf::Sample>(record.body);
    const Architecture& arch = *task.arch;
    std::string line =
        fmt::format(R"({{"time":{},"pid":{},"tid":{},"arch":"{}","pc":"{:#x}","registers":{{)",
                    record.time, record.pid, record.tid, arch.name, sample.ip);
    Registers registers;
    ReadRegisters(sample, arch, registers);
    for (const Register& reg : arch.registers) {
      if (reg.dwarf != kNoRegister && registers.Has(reg.dwarf))
        line += fmt::format(R"("{}":"{:#x}",)", reg.name, registers[reg.dwarf]);
    }
    CloseList(line, '}');
    line += R"(,"chain":[)";
    const ChainPart chain = SplitChain(sample).user;
    for (size_t index = chain.begin; index < chain.end; ++index)
      line += fmt::format(R"("{:#x}",)", sample.callchain[index]);
    CloseList(line, ']');
    if (version_ != task.user.version()) {
      ASSIGN_OR_RETURN(mappings_, MappingsOf(task.user));
      version_ = task.user.version();
    }
    return fmt::format("{},\"stack\":\"{}\",\"mappings\":{}}}\n", line,
                       absl::Base64Escape(std::string(AsText(sample.stack))), mappings_);
  }

  absl::StatusOr<std::string> MappingsOf(const AddressSpace& space) {
    std::string text = "[";
    for (const auto& [end, mapping] : space.by_end()) {
      std::string path = "null";
      if (mapping.module->file() != nullptr) {
        ASSIGN_OR_RETURN(path, files_.PathOf(*mapping.module));
        path = JsonString(path);
      }
      text += fmt::format(R"({{"start":"{:#x}","end":"{:#x}","offset":"{:#x}","path":{}}},)",
                          mapping.start, end, mapping.file_offset, path);
    }
    CloseList(text, ']');
    return text;
  }

  std::string name_;
  PeerFiles files_;
  std::optional<uint64_t> version_;  // Of the address space that `mappings_` is from.
  std::string mappings_;
};

}  // namespace

std::unique_ptr<Peer> StartJsonPeer(std::string name, PeerCommand command, Seconds patience) {
  return std::make_unique<JsonPeer>(std::move(name), std::move(command), patience);
}

}  // namespace truestack
