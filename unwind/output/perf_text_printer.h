// `script --format perf`: the text of `perf script`, column for column, with the fields of `-F`.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "unwind/output/sample_printer.h"
#include "unwind/perf_data/records.h"

namespace truestack {

enum Field : uint32_t {
  kFieldComm = 1 << 0,
  kFieldPid = 1 << 1,
  kFieldTid = 1 << 2,
  kFieldCpu = 1 << 3,
  kFieldTime = 1 << 4,
  kFieldPeriod = 1 << 5,
  kFieldEvent = 1 << 6,
  kFieldIp = 1 << 7,
  kFieldSym = 1 << 8,
  kFieldSymoff = 1 << 9,
  kFieldDso = 1 << 10,
  kFieldSrcline = 1 << 11,
  kFieldAddr = 1 << 12,
};

class FieldChoice {
 public:
  // Joined by commas.
  static std::string AllNames();
  // Either a whole list, as "comm,ip,sym", or changes to the default, as "+pid,-period".
  static absl::StatusOr<FieldChoice> Parse(const std::string& list);

  // Leaves out what the event did not record.
  uint32_t For(const perf::Event& event) const;
  bool Names(Field field) const { return (added_ & field) != 0; }

 private:
  uint32_t added_ = 0;
  uint32_t removed_ = 0;
};

struct PerfTextOptions {
  FieldChoice fields;
  bool nanoseconds = false;
};

// The comment lines of `--header`.
std::string PerfHeaderText(const perf::Header& header);

// The symbolizer outlives the printer.
std::unique_ptr<SamplePrinter> MakePerfTextPrinter(Symbolizer& symbolizer, PerfTextOptions options);

}  // namespace truestack
