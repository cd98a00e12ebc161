#include "unwind/io/file_watch.h"

#include <sys/stat.h>

#include <array>
#include <csignal>
#include <map>
#include <mutex>

namespace truestack {
namespace {

struct WatchedFile {
  std::string path;
  struct stat then;
  FileWatch::Growth growth;

  // By its path, since a recording names more files than a process may keep open.
  bool HasChanged() const {
    struct stat now {};
    if (stat(path.c_str(), &now) != 0 || now.st_dev != then.st_dev || now.st_ino != then.st_ino)
      return false;
    if (now.st_size > then.st_size) return growth == FileWatch::kMustNotGrow;
    return now.st_size != then.st_size || now.st_mtim.tv_sec != then.st_mtim.tv_sec ||
           now.st_mtim.tv_nsec != then.st_mtim.tv_nsec;
  }
};

struct Watches {
  // The signals come from the thread's own faults, so at worst it holds this already.
  std::recursive_mutex mutex;
  FileChangeHandler* handler = nullptr;
  std::map<const FileWatch*, WatchedFile> files;
  std::array<struct sigaction, NSIG> earlier_actions;
};

// Never destroyed, so that a file may outlive main().
Watches& TheWatches() {
  static auto* const watches = new Watches();
  return *watches;
}

void OnCrash(int number, siginfo_t* cause, void* /*context*/) {
  ExpectFilesUnchanged();
  // A page that is gone, of a file that has lost its name or its disk.
  if (number == SIGBUS && cause->si_code == BUS_ADRERR) TheWatches().handler("a mapped file");
  sigaction(number, &TheWatches().earlier_actions[number], nullptr);
  // A fault comes again by itself, and a signal that was sent does not.
  if (cause->si_code <= 0) raise(number);
}

}  // namespace

void HandleFileChanges(FileChangeHandler* handler) {
  Watches& watches = TheWatches();
  const std::lock_guard lock(watches.mutex);
  const bool was_handled = watches.handler != nullptr;
  watches.handler = handler;
  if (was_handled) return;
  struct sigaction action {};
  action.sa_sigaction = OnCrash;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  for (const int number : {SIGBUS, SIGSEGV, SIGABRT})
    sigaction(number, &action, &watches.earlier_actions[number]);
}

void ExpectFilesUnchanged() {
  Watches& watches = TheWatches();
  const std::lock_guard lock(watches.mutex);
  for (const auto& [watch, file] : watches.files) {
    if (file.HasChanged()) watches.handler(file.path.c_str());
  }
}

FileWatch::FileWatch(const std::string& path, int fd, Growth growth) {
  Watches& watches = TheWatches();
  const std::lock_guard lock(watches.mutex);
  if (struct stat now{}; watches.handler != nullptr && fstat(fd, &now) == 0)
    watches.files[this] = {path, now, growth};
}

FileWatch::~FileWatch() {
  Watches& watches = TheWatches();
  const std::lock_guard lock(watches.mutex);
  const auto entry = watches.files.extract(this);
  if (!entry.empty() && entry.mapped().HasChanged()) watches.handler(entry.mapped().path.c_str());
}

}  // namespace truestack
