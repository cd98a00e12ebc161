#include "unwind/output/pprof_printer.h"

#include <algorithm>
#include <numeric>
#include <protozero/pbf_writer.hpp>

#include "unwind/io/status_macros.h"
#include "unwind/output/call_tree.h"
#include "unwind/output/escape.h"
#include "unwind/output/gzip_output.h"
#include "unwind/output/stack_labels.h"

namespace truestack {
namespace {

using protozero::pbf_writer;

// The numbers of the fields in profile.proto.
namespace proto {
enum Profile : uint8_t {
  kSampleType = 1,
  kSample,
  kMapping,
  kLocation,
  kFunction,
  kString,
  kDuration = 10,
  kDefaultType = 14
};
enum ValueType : uint8_t { kType = 1, kUnit };
enum Sample : uint8_t { kLocationIds = 1, kValues, kLabel };
enum Label : uint8_t { kKey = 1, kText, kNumber };
enum Mapping : uint8_t {
  kLimit = 3,
  kPath = 5,
  kBuildId,
  kHasFunctions,
  kHasFiles,
  kHasLines,
  kHasInlined
};
enum Location : uint8_t { kMappingId = 2, kAddress, kLine };
enum Line : uint8_t { kFunctionId = 1, kLineNumber };
enum Function : uint8_t { kName = 2, kFile = 4 };
// In a mapping, a location and a function. An ID of 0 means none.
constexpr int kId = 1;
}  // namespace proto

const char* UnitOf(const perf::Event& event) {
  constexpr uint64_t kTaskClock = 1;  // It follows cpu-clock.
  const bool is_clock = event.type == perf::kTypeSoftware && event.config <= kTaskClock;
  return is_clock && HasPeriods(event) ? "nanoseconds" : "count";
}

bool LooksLikeProgram(const Module& module) {
  return module.path().starts_with('/') && module.names_file() && !module.identity().in_kernel &&
         BaseName(module.path()).find(".so") == std::string_view::npos;
}

struct LocationHash {
  size_t operator()(const CodeLocation& location) const {
    return absl::HashOf(location.module, location.position, location.pid);
  }
};

// A message's fields may come in any order, so locations and functions are encoded as they are met.
class PprofProfile final : public PprofPrinter {
 public:
  explicit PprofProfile(Symbolizer& symbolizer) : symbolizer_(symbolizer) { strings_.Of(""); }

  void Print(const UnwoundSample& sample, std::string&) override {
    stack_.clear();
    sample.ForEachInward(
        [&](const Frame& frame) { stack_.push_back(LocationId(sample.LocationOf(frame))); },
        [&](Seam seam, size_t) { stack_.push_back(SeamId(seam)); });
    tree_.Add(sample, stack_);
    first_time_ = std::min(first_time_, sample.record.time);
    last_time_ = std::max(last_time_, sample.record.time);
  }

  absl::Status Write(const perf::Header& header, const FileFinder& finder,
                     TextOutput& out) override {
    GzipOutput gzip(out);
    const auto flush = [&] { return gzip.Write(std::exchange(encoded_, "")); };
    const std::vector<CallTree::EventRows> events = tree_.ByEvent(header);
    for (size_t index = 0; index < events.size(); ++index) {
      AddType(events[index].name + "_samples", "count");
      AddType(events[index].name, UnitOf(*events[index].event));
      for (const CallTree::Row& row : events[index].rows) {
        AddSample(row, index, events.size());
        RETURN_IF_ERROR(flush());
      }
    }
    if (events.empty()) {
      AddType("samples", "count");  // pprof refuses a profile with no type.
    } else {
      pbf_writer(encoded_).add_uint64(proto::kDefaultType, Text(events[0].name));
      pbf_writer(encoded_).add_uint64(proto::kDuration, Signed(last_time_ - first_time_));
    }
    for (const uint32_t index : MappingOrder()) AddMapping(index, finder);
    for (const std::string& text : strings_.values())
      pbf_writer(encoded_).add_string(proto::kString, text);
    RETURN_IF_ERROR(flush());
    return gzip.Finish();
  }

 private:
  struct ModuleUse {
    uint64_t limit = 0;  // Of its addresses.
    uint32_t locations = 0;
  };

  static uint64_t Signed(uint64_t value) { return std::min<uint64_t>(value, INT64_MAX); }

  // Protobuf's strings must be UTF-8, and pprof prints them as they are.
  uint32_t Text(std::string_view text) { return strings_.Of(Printable(text)); }

  uint32_t FunctionId(std::string_view name, std::string_view file) {
    const std::pair key = {Text(name), Text(file)};  // Braces fix the order of the two calls.
    const size_t known = functions_.values().size();
    const uint32_t id = functions_.Of(key) + 1;
    if (id <= known) return id;
    // With a system name, pprof would demangle the name again, and drop its template arguments.
    pbf_writer profile(encoded_);
    pbf_writer function(profile, proto::kFunction);
    function.add_uint64(proto::kId, id);
    function.add_uint64(proto::kName, key.first);
    function.add_uint64(proto::kFile, key.second);
    return id;
  }

  // `calls` go from the innermost outward.
  uint32_t AddLocation(const CodeLocation& place, const std::vector<InlinedCall>& calls) {
    std::vector<uint32_t> function_ids;
    function_ids.reserve(calls.size());
    for (const InlinedCall& call : calls)
      function_ids.push_back(FunctionId(call.function, call.source.file));
    pbf_writer profile(encoded_);
    pbf_writer location(profile, proto::kLocation);
    location.add_uint64(proto::kId, ++last_location_id_);
    location.add_uint64(proto::kAddress, place.position);
    if (place.module != nullptr) {
      const uint32_t index = modules_.Of(place.module);
      uses_.resize(modules_.values().size());
      uses_[index] = {std::max(uses_[index].limit, place.position + 1), uses_[index].locations + 1};
      location.add_uint64(proto::kMappingId, index + 1);
    }
    for (size_t index = 0; index < calls.size(); ++index) {
      pbf_writer line(location, proto::kLine);
      line.add_uint64(proto::kFunctionId, function_ids[index]);
      line.add_int64(proto::kLineNumber, calls[index].source.line);
    }
    return last_location_id_;
  }

  uint32_t SeamId(Seam seam) {
    uint32_t& id = seam_ids_[seam];
    if (id == 0) id = AddLocation({}, {{std::string(LabelOf(seam))}});
    return id;
  }

  uint32_t LocationId(const CodeLocation& location) {
    uint32_t& id = location_ids_[location];
    if (id != 0) return id;
    Symbolized code = symbolizer_.Describe(location);
    code.place.inlined.push_back({labels_.Of(location, code), code.place.source});
    return id = AddLocation(location, code.place.inlined);
  }

  void AddType(const std::string& name, const char* unit) {
    pbf_writer profile(encoded_);
    pbf_writer type(profile, proto::kSampleType);
    type.add_uint64(proto::kType, Text(name));
    type.add_uint64(proto::kUnit, Text(unit));
  }

  void AddSample(const CallTree::Row& row, size_t event, size_t events) {
    stack_.clear();
    for (uint32_t node = row.node; node != CallTree::kRoot; node = tree_.nodes()[node].first)
      stack_.push_back(tree_.nodes()[node].second);
    std::vector<uint64_t> values(2 * events);
    values[2 * event] = row.weight.samples;
    values[2 * event + 1] = Signed(row.weight.sum);

    pbf_writer profile(encoded_);
    pbf_writer sample(profile, proto::kSample);
    sample.add_packed_uint32(proto::kLocationIds, stack_.begin(), stack_.end());
    sample.add_packed_uint64(proto::kValues, values.begin(), values.end());
    const auto add_label = [&](const char* key, proto::Label kind, int64_t value) {
      pbf_writer label(sample, proto::kLabel);
      label.add_uint64(proto::kKey, Text(key));
      label.add_int64(kind, value);
    };
    const auto& [pid, tid, name] = tree_.threads()[row.thread];
    add_label("comm", proto::kText, Text(name));
    add_label("pid", proto::kNumber, pid);
    add_label("tid", proto::kNumber, tid);
  }

  // pprof takes the first for the program.
  std::vector<uint32_t> MappingOrder() const {
    std::vector<uint32_t> order(uses_.size());
    std::iota(order.begin(), order.end(), 0);
    const auto program = std::ranges::max_element(order, {}, [&](uint32_t index) {
      return LooksLikeProgram(*modules_.values()[index]) ? uses_[index].locations : 0;
    });
    if (program != order.end()) std::swap(order.front(), *program);
    return order;
  }

  // An address is an offset in the file, so one mapping from 0 serves every process.
  void AddMapping(size_t index, const FileFinder& finder) {
    const Module& module = *modules_.values()[index];
    pbf_writer profile(encoded_);
    pbf_writer mapping(profile, proto::kMapping);
    mapping.add_uint64(proto::kId, index + 1);
    mapping.add_uint64(proto::kLimit, uses_[index].limit);
    mapping.add_uint64(proto::kPath, Text(module.path()));
    mapping.add_uint64(proto::kBuildId, Text(HexOf(finder.RecordedBuildId(module))));
    // These keep pprof from naming the frames again, from whatever file its machine has there.
    for (const auto field :
         {proto::kHasFunctions, proto::kHasFiles, proto::kHasLines, proto::kHasInlined})
      mapping.add_bool(field, true);
  }

  Symbolizer& symbolizer_;
  FunctionLabels labels_;
  CallTree tree_;  // Its labels are the IDs of locations.
  std::vector<uint32_t> stack_;
  std::string encoded_;
  Numbering<std::string> strings_;
  Numbering<std::pair<uint32_t, uint32_t>> functions_;  // By name and file.
  Numbering<const Module*> modules_;
  std::vector<ModuleUse> uses_;
  absl::flat_hash_map<CodeLocation, uint32_t, LocationHash> location_ids_;
  uint32_t last_location_id_ = 0;
  std::map<Seam, uint32_t> seam_ids_;
  uint64_t first_time_ = UINT64_MAX;
  uint64_t last_time_ = 0;
};

}  // namespace

std::unique_ptr<PprofPrinter> MakePprofPrinter(Symbolizer& symbolizer) {
  return std::make_unique<PprofProfile>(symbolizer);
}

}  // namespace truestack
