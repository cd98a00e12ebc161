// Owns a file descriptor. Nothing else in the project closes one.
//
// A failure is an empty descriptor or false, with the cause in errno, as in the system calls. Only
// path() allocates, so the rest is safe in a forked child.
#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <string>
#include <string_view>
#include <utility>

namespace truestack {

class Descriptor {
 public:
  Descriptor() = default;
  // Takes what a system call returned, which may be -1.
  explicit Descriptor(int fd) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(other.Release()) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    const Descriptor replaced(std::exchange(fd_, other.Release()));
    return *this;
  }
  ~Descriptor() { Close(); }

  // What these two make closes on exec.
  static Descriptor Open(const char* path, int flags, mode_t mode = 0) {
    return Descriptor(open(path, flags | O_CLOEXEC, mode));
  }
  static Descriptor InMemory(const char* name, std::string_view contents = {}) {
    Descriptor file(memfd_create(name, MFD_CLOEXEC));
    if (file && !file.Write(contents)) file.Close();
    return file;
  }

  explicit operator bool() const { return fd_ >= 0; }
  int get() const { return fd_; }
  // A name for it in this process, and in a child that inherits it.
  std::string path() const { return "/proc/self/fd/" + std::to_string(fd_); }

  // Writes all of `bytes`.
  bool Write(std::string_view bytes) const {
    while (!bytes.empty()) {
      const ssize_t written = write(fd_, bytes.data(), bytes.size());
      if (written < 0 && errno != EINTR) return false;
      if (written > 0) bytes.remove_prefix(written);
    }
    return true;
  }

  // Keeps errno, which may tell why its owner is giving up.
  void Close() {
    if (fd_ < 0) return;
    const int error_number = errno;
    close(Release());
    errno = error_number;
  }
  // For a new owner, such as fdopen().
  int Release() { return std::exchange(fd_, -1); }

 private:
  int fd_ = -1;
};

// Both ends close on exec.
struct Pipe {
  static Pipe Open() {
    int ends[2] = {-1, -1};
    if (pipe2(ends, O_CLOEXEC) != 0) return {};
    return {Descriptor(ends[0]), Descriptor(ends[1])};
  }
  // A pair of sockets. Unlike a pipe, it can refuse a write without a signal, and can be shut down
  // while a forked child holds a copy.
  static Pipe OfSockets() {
    int ends[2] = {-1, -1};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) return {};
    return {Descriptor(ends[0]), Descriptor(ends[1])};
  }

  explicit operator bool() const { return reader || writer; }

  Descriptor reader;
  Descriptor writer;
};

// If the caller closed a standard stream, the next file to be opened would take its place, and be
// lost to a child's redirections. What stands in for it still fails when it is used.
inline void ReserveStandardStreams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY);
  }
}

}  // namespace truestack
