#include "tools/end_to_end/recording.h"

#include <stdexcept>

#include "generators/truth/truth_file.h"
#include "unwind/io/status_macros.h"
#include "unwind/perf_data/read/reader.h"
#include "unwind/process/address_space.h"

namespace truestack {
namespace {

std::vector<uint64_t> OffsetsOf(const TrueStack& truth, const AddressSpace& space) {
  std::vector<uint64_t> offsets;
  for (const TrueFrame& frame : truth.frames) {
    const Mapping* mapping = space.Find(frame.address);
    if (mapping == nullptr) throw std::runtime_error("a true frame lies in no mapping");
    offsets.push_back(mapping->OffsetOf(frame.address));
  }
  return offsets;
}

absl::Status Load(const std::string& path, Recording& recording) {
  const auto refuse = [](const std::string& warning) { throw std::runtime_error(warning); };
  ASSIGN_OR_RETURN(const auto reader, perf::Reader::Open(path, refuse));
  ASSIGN_OR_RETURN(const auto truths, TruthReader::Open(TruthPathOf(path)));
  recording = {.header = reader->header(), .summary = truths->summary()};
  AddressSpace space;
  RETURN_IF_ERROR(reader->ReadRecords([&](const perf::Record& record) -> absl::Status {
    if (const auto* mmap = std::get_if<perf::Mmap>(&record.body))
      space.Map({mmap->start, mmap->start + mmap->size, mmap->file_offset, nullptr});
    if (const auto* sample = std::get_if<perf::Sample>(&record.body)) {
      ASSIGN_OR_RETURN(const TrueStack* truth, truths->Next(record.bytes));
      recording.true_offsets.push_back(OffsetsOf(*truth, space));
      recording.registers.push_back(sample->registers.size());
    }
    return absl::OkStatus();
  }));
  return truths->ExpectEnd();
}

}  // namespace

Recording LoadRecording(const std::string& path) {
  Recording recording;
  if (const absl::Status status = Load(path, recording); !status.ok())
    throw std::runtime_error(status.ToString());
  return recording;
}

}  // namespace truestack
