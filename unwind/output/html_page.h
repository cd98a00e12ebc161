// Puts together a page that loads nothing, and draws itself from its data.
#pragma once

#include <string>
#include <vector>

#include "unwind/io/embedded_file.h"

namespace truestack {

// For the data. The page shows the name as the terminal would.
std::string PageName(std::string_view name);

template <typename Items, typename Format>
std::string JsonArray(const Items& items, const Format& format) {
  std::string json = "[";
  for (const auto& item : items) json += (json.size() == 1 ? "" : ",") + format(item);
  return json + "]";
}

// `files` has body.html, page.css and the `scripts`, which run in order after elements.js.
std::string HtmlPage(const std::vector<EmbeddedFile>& files,
                     const std::vector<std::string_view>& scripts, const std::string& json);

// theme.css and the other parts that every page has.
std::vector<EmbeddedFile> SharedPageFiles();
std::string PageFile(const std::vector<EmbeddedFile>& files, std::string_view name);

}  // namespace truestack
