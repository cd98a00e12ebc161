#include "unwind/repro/reproducer_input.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>

#include "unwind/io/regular_file.h"
#include "unwind/io/status_macros.h"

namespace truestack {

bool IsReproducer(const std::string& path) {
  const auto file = path == "-" ? nullptr : MappedFile::Open(path).value_or(nullptr);
  return file != nullptr && !file->bytes().empty() &&
         kReproducerMagic.starts_with(AsText(file->bytes()).substr(0, kReproducerMagic.size()));
}

absl::StatusOr<Archive> ReadReproducer(const std::string& path) {
  ASSIGN_OR_RETURN(const auto file, MappedFile::Open(path));
  return UnpackArchive(path, file->bytes());
}

absl::StatusOr<std::unique_ptr<TemporaryDirectory>> Unpack(const Archive& archive,
                                                           std::string& input, FileSearch& search) {
  ASSIGN_OR_RETURN(auto directory, TemporaryDirectory::Create());
  RETURN_IF_ERROR(WriteTree(archive, directory->path()));
  input = directory->path() + '/' + kRecordingEntry;
  search = {.symfs = {directory->path() + '/' + kSymfsEntry},
            .verbose = search.verbose,
            .is_sealed = true};
  return directory;
}

absl::StatusOr<std::unique_ptr<TemporaryDirectory>> UnpackIfReproducer(std::string& input,
                                                                       FileSearch& search,
                                                                       KernelFiles* kernel,
                                                                       const Warn& warn) {
  if (!IsReproducer(input)) return nullptr;
  ASSIGN_OR_RETURN(const Archive archive, ReadReproducer(input));
  const KernelFiles given = kernel == nullptr ? KernelFiles() : std::exchange(*kernel, {});
  if (!search.symfs.empty() || !given.kallsyms.empty() || !given.vmlinux.empty())
    warn(input + ": a reproducer uses only the files inside it; to add others, export it");
  return Unpack(archive, input, search);
}

bool HoldsTruth(const TemporaryDirectory& unpacked) {
  return access((unpacked.path() + '/' + kTruthEntry).c_str(), F_OK) == 0;
}

bool IsBlanked(const std::string& recording) {
  const std::filesystem::path path = recording;
  return path.filename() == kRecordingEntry &&
         access((path.parent_path() / kBlankedEntry).c_str(), F_OK) == 0;
}

absl::Status Export(const Archive& archive, const std::string& directory) {
  namespace fs = std::filesystem;
  std::error_code error;
  fs::path target = fs::weakly_canonical(fs::absolute(directory, error), error);
  if (error) return FileError(directory, error.value());
  if (!target.has_filename()) target = target.parent_path();
  if (fs::exists(target, error) &&
      !(fs::is_directory(target, error) && fs::is_empty(target, error)))
    return absl::AlreadyExistsError(directory + ": exists and is not an empty directory");
  const std::string tree = target.string() + '.' + std::to_string(getpid()) + ".tmp";
  if (mkdir(tree.c_str(), 0777) != 0) return FileError(directory, errno);
  absl::Status status = WriteTree(archive, tree);
  if (status.ok() && rename(tree.c_str(), target.c_str()) != 0)
    status = FileError(directory, errno);
  if (!status.ok()) fs::remove_all(tree, error);
  return status;
}

}  // namespace truestack
