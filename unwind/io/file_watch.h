// Notices when a file is written to while it is being read.
//
// A mapped file that shrinks raises SIGBUS, and one that is overwritten changes under parsers that
// have already checked it. Neither can be caught where it happens without a cost on every read. So
// a program names one way out, which is taken at a crash, or else before the result is trusted. A
// file that is replaced under its name, as linkers and package managers do it, has not changed.
#pragma once

#include <string>

namespace truestack {

// Must not return. It may run in a signal handler.
using FileChangeHandler = void(const char* path);

// Until this is called, nothing is watched. It takes over SIGBUS, SIGSEGV and SIGABRT, and passes
// on those that no changed file explains.
void HandleFileChanges(FileChangeHandler* handler);

// Calls the handler if any file that is being watched has changed.
void ExpectFilesUnchanged();

class FileWatch {
 public:
  // A recording may be read while perf still appends to it.
  enum Growth : bool { kMustNotGrow, kMayGrow };

  // `fd` is open on the file at `path`, and may be closed afterwards.
  FileWatch(const std::string& path, int fd, Growth growth = kMustNotGrow);
  FileWatch(const FileWatch&) = delete;
  FileWatch& operator=(const FileWatch&) = delete;
  // Looks at the file one last time.
  ~FileWatch();
};

}  // namespace truestack
