#include "tools/cli/manual_page.h"

#include <fmt/format.h>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"

namespace truestack::cli {
namespace {

// roff would print these as typographic marks, which a shell does not take. With \&, no line can
// be read as a request.
std::string Roff(std::string_view text) {
  return "\\&" + absl::StrReplaceAll(std::string(text), {{"\\", "\\e"},
                                                         {"-", "\\-"},
                                                         {"'", "\\(aq"},
                                                         {"`", "\\(ga"},
                                                         {"~", "\\(ti"},
                                                         {"^", "\\(ha"},
                                                         {"\n  ", "\n\\&"}});
}

std::string FlagEntry(const Flag& flag) {
  std::string tag;
  if (!flag.is_positional()) tag = "\\fB" + Roff(absl::StrJoin(flag.Names(), ", ")) + "\\fR";
  if (flag.takes_value()) tag += (tag.empty() ? "\\fI" : " \\fI") + Roff(flag.value_name) + "\\fR";
  return fmt::format(".TP\n{}\n{}\n", tag, Roff(flag.help));
}

}  // namespace

std::string ManualPage(const std::vector<std::unique_ptr<Command>>& commands) {
  std::string sections;
  for (const auto& command : commands) {
    const Command::Help help = command->help();
    sections += fmt::format(".SS truestack {}\n{}.\n.PP\n.RS\n.EX\n{}\n.EE\n.RE\n", Roff(help.name),
                            Roff(help.summary), Roff(help.example));
    for (const Flag& flag : command->Flags()) sections += FlagEntry(flag);
  }
  return fmt::format(R"(.TH TRUESTACK 1 "" "truestack {}"
.nh
.ad l
.SH NAME
truestack \- audit unwind tables, grade unwinders, and unwind perf.data
.SH SYNOPSIS
\fBtruestack\fR \fICOMMAND\fR [\fIFLAGS\fR]
.SH DESCRIPTION
{}
.SH COMMANDS
{}.SH EXIT STATUS
.TP
0
The job was done, and any check passed.
.TP
1
A check failed, or the program that it ran did.
.TP
2
Bad usage, unusable input, or nothing to check.
.SH SEE ALSO
\fBperf\-record\fR(1), and the full manual, which is installed in \fIshare/doc/truestack\fR.
)",
                     kVersion, Roff(kPurpose), sections);
}

}  // namespace truestack::cli
