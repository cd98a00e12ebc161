// JUnit's XML, as CI servers read it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace truestack {

// One line, for an element or a quoted attribute of XML or HTML.
std::string MarkupText(std::string_view text);

class JunitSuite {
 public:
  explicit JunitSuite(std::string name) : name_(std::move(name)) {}

  void SetProperty(std::string_view name, std::string_view value);
  void Pass(std::string_view group, std::string_view name, std::string_view output = "");
  void Skip(std::string_view group, std::string_view name, std::string_view why);
  // Without `details`, the message stands for them.
  void Fail(std::string_view group, std::string_view name, std::string_view type,
            std::string_view message, std::string_view details = "");
  // A failure of the run itself, which is named by its type.
  void FailRun(std::string_view type, std::string_view message);

  static std::string Document(std::string_view name, const std::vector<JunitSuite>& suites);

 private:
  void Add(std::string_view group, std::string_view name, const std::string& body);

  std::string name_;
  std::string properties_;
  std::string cases_;
  std::vector<std::string> run_failures_;
  size_t tests_ = 0;
  size_t failures_ = 0;
  size_t skipped_ = 0;
};

}  // namespace truestack
