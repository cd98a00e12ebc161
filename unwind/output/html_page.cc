#include "unwind/output/html_page.h"

#include <algorithm>

#include "absl/strings/str_replace.h"
#include "unwind/output/escape.h"

namespace truestack {

std::string PageName(std::string_view name) { return JsonString(Printable(name)); }

std::string PageFile(const std::vector<EmbeddedFile>& files, std::string_view name) {
  return std::string(std::ranges::find(files, name, &EmbeddedFile::name)->contents);
}

std::string HtmlPage(const std::vector<EmbeddedFile>& files,
                     const std::vector<std::string_view>& scripts, const std::string& json) {
  const std::vector<EmbeddedFile> shared = SharedPageFiles();
  std::string script = PageFile(shared, "elements.js");
  for (const std::string_view name : scripts) script += PageFile(files, name);
  return absl::StrReplaceAll(
      PageFile(shared, "page.html"),
      {{"{{style}}", PageFile(shared, "theme.css") + PageFile(files, "page.css")},
       {"{{body}}", PageFile(files, "body.html")},
       // With no '<' in it, nothing in the data can end its element or open a comment.
       {"{{data}}", absl::StrReplaceAll(json, {{"<", R"(\u003c)"}})},
       {"{{script}}", script}});
}

}  // namespace truestack
