#include "unwind/io/input_files.h"

#include <mutex>
#include <set>

namespace truestack {
namespace {

struct Inputs {
  std::mutex mutex;
  bool are_protected = false;
  std::set<std::pair<dev_t, ino_t>> files;
};

// Never destroyed, since other threads may run on after main().
Inputs& TheInputs() {
  static auto* const inputs = new Inputs();
  return *inputs;
}

}  // namespace

void ProtectInputs() {
  const std::lock_guard lock(TheInputs().mutex);
  TheInputs().are_protected = true;
}

void NoteInput(const struct stat& file) {
  const std::lock_guard lock(TheInputs().mutex);
  if (TheInputs().are_protected && S_ISREG(file.st_mode))
    TheInputs().files.emplace(file.st_dev, file.st_ino);
}

void NoteInputsOf(const std::vector<std::string>& command) {
  for (const std::string& word : command) {
    for (const std::string& path : {word, word.substr(word.find('=') + 1)}) {
      if (struct stat file{}; stat(path.c_str(), &file) == 0) NoteInput(file);
    }
  }
}

void ForgetInput(const std::string& path) {
  const std::lock_guard lock(TheInputs().mutex);
  if (struct stat file{}; stat(path.c_str(), &file) == 0)
    TheInputs().files.erase({file.st_dev, file.st_ino});
}

bool IsInput(const struct stat& file) {
  const std::lock_guard lock(TheInputs().mutex);
  return TheInputs().files.contains({file.st_dev, file.st_ino});
}

}  // namespace truestack
