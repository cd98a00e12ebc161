#include "generators/truth/optional_truth.h"

namespace truestack {

OptionalTruth::OptionalTruth(const std::string& recording,
                             std::function<void(const std::string&)> warn)
    : warn_(std::move(warn)) {
  if (recording == "-") return;
  auto opened = TruthReader::Open(TruthPathOf(recording));
  if (opened.ok()) {
    reader_ = *std::move(opened);
  } else if (!absl::IsNotFound(opened.status())) {
    Ignore(opened.status());
  }
}

void OptionalTruth::Ignore(const absl::Status& why) {
  warn_(std::string(why.message()) + "; going on without it");
  reader_ = nullptr;
}

absl::StatusOr<const TrueStack*> OptionalTruth::Next(Bytes record) {
  if (reader_ == nullptr) return nullptr;
  absl::StatusOr<const TrueStack*> truth = reader_->Next(record);
  if (!truth.ok() && samples_ == 0) {
    Ignore(truth.status());
    return nullptr;
  }
  ++samples_;
  return truth;
}

}  // namespace truestack
