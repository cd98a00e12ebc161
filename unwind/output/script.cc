#include "unwind/output/script.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "tools/libraries/status_macros.h"
#include "unwind/engine/unwinder.h"
#include "unwind/symbols/frame_name.h"

namespace truestack {
namespace {

using Json = nlohmann::ordered_json;

Json JsonOf(const Frame& frame) {
  const std::optional<FrameName> name = NameAt(frame.module, frame.instruction_offset());
  Json json = {
      {"address", frame.has_address() ? Json(fmt::format("{:#x}", frame.address)) : Json()},
      {"symbol", name ? Json(name->symbol) : Json()},
      {"module", frame.module != nullptr ? Json(frame.module->path()) : Json()},
      {"method", NameOf(frame.method)}};
  if (frame.after_gap) json["after_gap"] = true;
  return json;
}

}  // namespace

absl::Status RunScript(const ScriptOptions& options, std::FILE* out, const Warn& warn) {
  ASSIGN_OR_RETURN(const auto reader, perf::Reader::Open(options.input, warn));
  TaskTable tasks(reader->header(), options.search, warn);
  Unwinder unwinder({.methods = options.methods});
  Stack stack;
  return reader->ReadRecords([&](const perf::Record& record) {
    tasks.Apply(record);
    const auto* sample = std::get_if<perf::Sample>(&record.body);
    if (sample == nullptr) return absl::OkStatus();
    const Task task = tasks.Find(record);
    unwinder.Unwind(task, *sample, stack);
    Json line = {{"time", record.time},
                 {"pid", record.pid},
                 {"tid", record.tid},
                 {"comm", task.name},
                 {"complete", stack.complete()},
                 {"stop", NameOf(stack.stop)},
                 {"frames", Json::array()}};
    for (const Frame& frame : stack.frames) line["frames"].push_back(JsonOf(frame));
    fmt::print(out, "{}\n", line.dump(-1, ' ', false, Json::error_handler_t::replace));
    return absl::OkStatus();
  });
}

}  // namespace truestack
