#include "golden/check/peers/replay/framehop_session.h"

#include <dlfcn.h>

namespace truestack::replay {
namespace {

// These are as the adapter has them. A file's sections are at their link-time addresses.
struct Section {
  uint64_t address;
  uint64_t size;
  const uint8_t* bytes;
};

struct File {
  uint64_t bias;
  uint64_t code_start;
  uint64_t code_end;
  Section text;
  Section eh_frame;
  Section eh_frame_header;
};

struct Sample {
  uint64_t pc;
  uint64_t fp;
  uint64_t lr;
  Section stack;
};

struct Library {
  void* (*open)(bool is_aarch64, const File* files, size_t count);
  void (*close)(void* session);
  bool (*unwind)(void* session, const Sample* sample, uint64_t* addresses, size_t* size);
};

class FramehopSession final : public Session {
 public:
  FramehopSession(const Library& library, const Process& process)
      : library_(library),
        memory_(process),
        pc_(process.pc),
        is_aarch64_(process.arch == "aarch64") {
    std::vector<File> files;
    for (const LoadedFile& file : process.files) {
      const auto section = [&](uint64_t address, uint64_t size) {
        const Bytes bytes = memory_.InFiles(address);
        return Section{address - file.bias, std::min<uint64_t>(size, bytes.size()), bytes.data()};
      };
      files.push_back({file.bias, file.code_start, file.code_end,
                       section(file.text, file.text_size),
                       section(file.eh_frame, file.eh_frame_size),
                       section(file.eh_frame_header, file.eh_frame_header_size)});
    }
    session_ = library_.open(is_aarch64_, files.data(), files.size());
  }
  FramehopSession(const FramehopSession&) = delete;
  FramehopSession& operator=(const FramehopSession&) = delete;
  ~FramehopSession() override { library_.close(session_); }

  bool Unwind(const Capture& capture, std::vector<uint64_t>& addresses) override {
    const auto value = [&](size_t reg) { return capture.Has(reg) ? capture.registers[reg] : 0; };
    const Sample sample = {value(pc_),
                           value(is_aarch64_ ? 29 : 6),
                           value(30),
                           {capture.stack_start, capture.stack.size(), capture.stack.data()}};
    size_t size = capture.max_frames();
    if (found_.size() < size) found_.resize(size);
    const bool is_complete = library_.unwind(session_, &sample, found_.data(), &size);
    addresses.insert(addresses.end(), found_.data(), found_.data() + size);
    return is_complete;
  }

 private:
  Library library_;
  Memory memory_;
  size_t pc_;
  bool is_aarch64_;
  void* session_;
  std::vector<uint64_t> found_;
};

}  // namespace

SessionMaker LoadFramehop(const std::string& path, std::string& error) {
  void* handle = dlopen(path.c_str(), RTLD_NOW);
  const auto bind = [&]<typename Pointer>(Pointer& pointer, const char* symbol) {
    return (pointer = reinterpret_cast<Pointer>(dlsym(handle, symbol))) != nullptr;
  };
  Library library = {};
  if (handle == nullptr || !bind(library.open, "framehop_open") ||
      !bind(library.close, "framehop_close") || !bind(library.unwind, "framehop_unwind")) {
    error = dlerror();
    return nullptr;
  }
  return [library](const Process& process) {
    return std::make_unique<FramehopSession>(library, process);
  };
}

}  // namespace truestack::replay
