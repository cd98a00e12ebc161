// The constants of perf.data, from Linux's include/uapi/linux/perf_event.h and
// tools/perf/Documentation/perf.data-file-format.txt. The host's headers are not used: they
// describe one kernel version.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace truestack::perf {

// "PERFILE2" as a 64-bit word, which a big-endian writer stores as "2ELIFREP".
inline constexpr uint64_t kMagic = 0x32454c4946524550;
inline constexpr size_t kFileHeaderSize = 104;
inline constexpr size_t kPipeHeaderSize = 16;
inline constexpr size_t kSmallestAttrSize = 64;
inline constexpr size_t kRecordHeaderSize = 8;
inline constexpr size_t kMaxRecordSize = 65535;

enum RecordType : uint32_t {
  kRecordMmap = 1,
  kRecordLost = 2,
  kRecordComm = 3,
  kRecordExit = 4,
  kRecordFork = 7,
  kRecordSample = 9,
  kRecordMmap2 = 10,
  kRecordLostSamples = 13,
  kRecordKernelSymbol = 17,
  kRecordDeferredChain = 22,
  kFirstToolRecord = 64,  // From here on, records come from perf itself and have no sample ID.
  kRecordAttr = 64,
  kRecordEventType = 65,
  kRecordTracingData = 66,
  kRecordBuildId = 67,
  kRecordFinishedRound = 68,
  kRecordAuxtrace = 71,
  kRecordEventUpdate = 78,
  kRecordFeature = 80,
  kRecordCompressed = 81,
  kRecordFinishedInit = 82,
  kRecordCompressed2 = 83,
  // From simpleperf's record.h.
  kRecordSimpleperfEventIds = 32774,
  kRecordSimpleperfTracingData = 32777,
};

enum Misc : uint16_t {
  kMiscCpuModeMask = 7,
  kMiscKernel = 1,
  kMiscUser = 2,
  kMiscGuestKernel = 4,
  kMiscGuestUser = 5,
  // The kernel leaves these bits clear. `truestack convert` marks its samples with them.
  kMiscConvertedVersion = 3 << 3,
  kMiscConvertedVersion1 = 1 << 3,
  kMiscConvertedMinusOne = 1 << 5,
  kMiscConvertedStop = 63 << 6,
  kMiscConverted = kMiscConvertedVersion | kMiscConvertedMinusOne | kMiscConvertedStop,
  kMiscMmapData = 1 << 13,
  kMiscCommExec = 1 << 13,
  kMiscForkSynthesized = 1 << 13,
  kMiscMmapBuildId = 1 << 14,
  kMiscBuildIdSize = 1 << 15,
  kMiscLostToFilter = 1 << 15,
};

// Whether a record's `misc`, or a sample's CPU mode, belongs to a virtual machine.
constexpr bool IsGuest(uint16_t misc) {
  const int mode = misc & kMiscCpuModeMask;
  return mode == kMiscGuestKernel || mode == kMiscGuestUser;
}

enum EventType : uint32_t {
  kTypeHardware = 0,
  kTypeSoftware = 1,
  kTypeTracepoint = 2,
  kTypeCache = 3,
  kTypeRaw = 4,
  kTypeBreakpoint = 5,
};

inline constexpr uint64_t kSoftwareBpfOutput = 10;

enum SampleField : uint64_t {
  kSampleIp = 1 << 0,
  kSampleTid = 1 << 1,
  kSampleTime = 1 << 2,
  kSampleAddr = 1 << 3,
  kSampleRead = 1 << 4,
  kSampleCallchain = 1 << 5,
  kSampleId = 1 << 6,
  kSampleCpu = 1 << 7,
  kSamplePeriod = 1 << 8,
  kSampleStreamId = 1 << 9,
  kSampleRaw = 1 << 10,
  kSampleBranchStack = 1 << 11,
  kSampleRegsUser = 1 << 12,
  kSampleStackUser = 1 << 13,
  kSampleDataSource = 1 << 15,
  kSampleIdentifier = 1 << 16,
  kFirstUnknownSampleField = 1 << 25,
  kSampleServerPids = uint64_t{1} << 31,  // HarmonyOS only.
};

enum ReadFormat : uint64_t {
  kReadTimeEnabled = 1 << 0,
  kReadTimeRunning = 1 << 1,
  kReadId = 1 << 2,
  kReadGroup = 1 << 3,
  kReadLost = 1 << 4,
};

inline constexpr uint64_t kBranchCallStack = 1 << 11;
inline constexpr uint64_t kBranchHwIndex = 1 << 17;
inline constexpr uint64_t kBranchCounters = 1 << 19;

// The bit fields of perf_event_attr, as a little-endian compiler lays them out.
enum EventFlag : uint64_t {
  kFlagDisabled = 1 << 0,
  kFlagInherit = 1 << 1,
  kFlagExcludeUser = 1 << 4,
  kFlagExcludeKernel = 1 << 5,
  kFlagExcludeHypervisor = 1 << 6,
  kFlagMmap = 1 << 8,
  kFlagComm = 1 << 9,
  kFlagFrequency = 1 << 10,
  kFlagEnableOnExec = 1 << 12,
  kFlagTask = 1 << 13,
  kFlagPreciseLow = 1 << 15,
  kFlagPreciseHigh = 1 << 16,
  kFlagMmapData = 1 << 17,
  kFlagSampleIdAll = 1 << 18,
  kFlagExcludeHost = 1 << 19,
  kFlagExcludeGuest = 1 << 20,
  kFlagExcludeUserCallchain = 1 << 22,
  kFlagMmap2 = 1 << 23,
  kFlagCommExec = 1 << 24,
  kFlagUseClockId = 1 << 25,
  kFlagDeferCallchain = uint64_t{1} << 38,
};

enum Feature {
  kFeatureTracingData = 1,
  kFeatureBuildId = 2,
  kFeatureHostname = 3,
  kFeatureOsRelease = 4,
  kFeatureVersion = 5,
  kFeatureArch = 6,
  kFeatureCpuCount = 7,
  kFeatureCpuDescription = 8,
  kFeatureCommandLine = 11,
  kFeatureEventDescription = 12,
  kFeatureGroups = 17,
  kFeatureAuxtraceIndex = 18,
  kFeatureDirectory = 24,
  kFeatureCompressed = 27,
  // From simpleperf's record_file_format.h and hiperf's perf_file_format.h.
  kFeatureSimpleperfFiles = 128,
  kFeatureSimpleperfMetaInfo = 129,
  kFeatureSimpleperfFiles2 = 132,
  kFeatureSimpleperfBranchLists = 133,
  kFeatureSimpleperfInitialMaps = 134,
  kFeatureHiperfFiles = 192,
  kFeatureHiperfStackTable = 197,
  // Our own. perf passes over the features of a file that it does not know.
  kFeatureFileDigests = 240,
  kFeatureWrittenAt = 241,
  kFeatureLimit = 256,
};

enum RegisterAbi : uint64_t { kAbiNone = 0, kAbi32 = 1, kAbi64 = 2 };

// A callchain entry from kContextLimit up is a marker that says whose addresses follow.
inline constexpr uint64_t kContextKernel = -uint64_t{128};
inline constexpr uint64_t kContextUser = -uint64_t{512};
inline constexpr uint64_t kContextUserDeferred = -uint64_t{640};
inline constexpr uint64_t kContextLimit = -uint64_t{4095};
// The default of kernel.perf_event_max_stack. Markers do not count.
inline constexpr size_t kDefaultMaxStack = 127;

// The kernel adds this to the path of a mapped file that has lost its name.
inline constexpr std::string_view kDeletedSuffix = " (deleted)";

inline constexpr uint32_t kProtRead = 1;
inline constexpr uint32_t kProtExec = 4;

}  // namespace truestack::perf
