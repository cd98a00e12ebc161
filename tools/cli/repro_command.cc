// The flags of `truestack repro`.
#include <cstdio>

#include "golden/check/sample_truth.h"
#include "tools/cli/commands.h"
#include "tools/cli/file_flags.h"
#include "unwind/io/output_file.h"
#include "unwind/io/status_macros.h"
#include "unwind/output/sample_number.h"
#include "unwind/repro/reproducer_input.h"

namespace truestack::cli {
namespace {

class ReproCommand final : public Command {
 public:
  Help help() const override {
    return {"repro", "Save one sample as a small file that needs no binaries, or export one",
            "truestack repro -i perf.data --symfs board/ --sample 12 -o bug.repro\n"
            "  truestack repro -i bug.repro --export bug/"};
  }

  std::vector<Flag> Flags() override {
    return kernel_.After(search_.After({
        InputFlag(source_.input),
        {"--sample", "N", "The sample to save, counting from 0", &sample_},
        {"-o,--output", "FILE", "Write the reproducer", &output_},
        {"--whole-dump", "", "Keep all registers and stack bytes, with any secrets in them",
         &whole_dump_},
        {"--export", "DIR", "Write it as DIR/perf.data and DIR/symfs, for other tools", &export_},
    }));
  }

  absl::StatusOr<ExitCode> Run() override {
    if (!output_ && !export_) return absl::InvalidArgumentError("give -o FILE or --export DIR");
    if (sample_) {
      ASSIGN_OR_RETURN(source_.number, ParseSampleNumber(*sample_));
    }
    ASSIGN_OR_RETURN(source_.kernel, kernel_.Files());
    if (!sample_ && !IsReproducer(source_.input))
      return absl::InvalidArgumentError("give --sample N, as " + source_.input +
                                        " is no reproducer");
    ASSIGN_OR_RETURN(const Archive archive,
                     sample_ || output_ ? Make() : ReadReproducer(source_.input));
    if (!export_) return kSuccess;
    RETURN_IF_ERROR(Export(archive, *export_));
    RETURN_IF_ERROR(Tell(ExportSummary(archive, *export_)));
    return kSuccess;
  }

 private:
  absl::Status Tell(const std::string& text) const {
    if (!is_stdout_taken_) return Print(text);
    std::fputs(text.c_str(), stderr);
    return absl::OkStatus();
  }

  absl::StatusOr<Archive> Make() {
    if (output_) {
      ASSIGN_OR_RETURN(const Destination destination, Destination::Find(*output_));
      is_stdout_taken_ = destination.IsStandardOutput();
    }
    RETURN_IF_ERROR(search_.Open(source_.input, source_.search, &source_.kernel));
    ASSIGN_OR_RETURN(const Reproducer made,
                     MakeReproducerWithTruth(source_, whole_dump_, PrintWarning));
    if (output_) RETURN_IF_ERROR(WriteWholeFile(*output_, made.bytes));
    RETURN_IF_ERROR(Tell(output_ ? made.Summary(*output_) : made.holds));
    return UnpackArchive("the new file", AsBytes(made.bytes));
  }

  SampleSource source_;
  std::optional<std::string> sample_;
  std::optional<std::string> output_;
  std::optional<std::string> export_;
  bool whole_dump_ = false;
  bool is_stdout_taken_ = false;
  SearchFlags search_;
  KernelFlags kernel_;
};

}  // namespace

std::unique_ptr<Command> MakeReproCommand() { return std::make_unique<ReproCommand>(); }

}  // namespace truestack::cli
