#include "unwind/report/report.h"

#include "unwind/io/output_file.h"
#include "unwind/io/status_macros.h"
#include "unwind/output/text_output.h"
#include "unwind/report/flame_graph.h"
#include "unwind/report/share_formats.h"

namespace truestack {

absl::Status RunReport(const ProfileOptions& options, const ProfileOutputs& outputs, std::FILE* out,
                       const Warn& warn) {
  if (outputs.json && outputs.prints_header)
    return absl::InvalidArgumentError("--header: JSON has none; use `truestack info --json`");
  // A path that cannot be written shows before the long part.
  std::unique_ptr<OutputFile> page;
  if (outputs.html) {
    ASSIGN_OR_RETURN(page, OutputFile::Create(*outputs.html, Readers::kAnyone));
    if (outputs.json && page->destination().IsStandardOutput())
      return absl::InvalidArgumentError("--html and --json cannot both go to standard output");
  }
  ASSIGN_OR_RETURN(const Profile profile, ReadProfile(options, warn));
  if (page) {
    RETURN_IF_ERROR(page->destination().ExpectNoInput());
    RETURN_IF_ERROR(page->Append(AsBytes(FlameGraphHtml(profile, outputs.subject))));
    RETURN_IF_ERROR(page->Finish());
    RETURN_IF_ERROR(page->Publish());
    if (page->destination().IsStandardOutput()) return absl::OkStatus();
  }
  const std::vector<EventShares> shares = SharesOf(profile);
  TextOutput output(out);
  if (outputs.prints_header) output.text() = profile.header;
  output.text() += outputs.json ? SharesJson(shares) : SharesText(shares, outputs.limit);
  return IgnoreClosedPipe(output.Flush());
}

}  // namespace truestack
