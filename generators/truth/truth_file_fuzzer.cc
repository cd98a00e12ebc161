// Fuzzes the reading of truth files.
//
// The input is the file. Its checksum and its hashes of records are made right here.
#include <xxhash.h>

#include "generators/truth/truth_file.h"
#include "unwind/io/fuzz_target.h"

namespace truestack {
namespace {

constexpr size_t kHeaderSize = 20;

// As if each sample's record were empty. The input is shorter than a block of the checksum.
std::string Mended(Bytes bytes) {
  std::string file(AsText(bytes));
  if (file.size() < kHeaderSize + sizeof(uint64_t)) return file;
  const uint64_t counts_offset = ByteReader(bytes).At(bytes.size() - 24).U64();
  const ByteWriter hash = ByteWriter().U32(XXH3_64bits("", 0));
  StackCodec stacks;
  for (ByteReader in = ByteReader(bytes).At(kHeaderSize);
       in.position() < counts_offset && in.remaining() >= hash.size(); stacks.Decode(in)) {
    file.replace(in.position(), hash.size(), AsText(hash.bytes()));
    in.Skip(hash.size());
  }
  file.resize(file.size() - sizeof(uint64_t));
  return file.append(AsText(ByteWriter().U64(XXH3_64bits(file.data(), file.size())).bytes()));
}

}  // namespace

void Fuzz(ByteReader input) {
  const BytesAsFile file(AsBytes(Mended(input.Rest())));
  const auto reader = TruthReader::Open(file.path());
  if (!reader.ok()) return;
  StackCodec encoder;
  StackCodec decoder;
  for (auto next = (*reader)->Next({}); next.ok(); next = (*reader)->Next({})) {
    Require(!(*next)->frames.empty(), "a stack has its PC");
    ByteWriter encoded;
    encoder.Encode(**next, encoded);
    ByteReader again(encoded.bytes());
    const TrueStack& decoded = decoder.Decode(again);
    Require(again.ok() && again.done() && decoded == **next, "a stack survives a round trip");
  }
  (*reader)->ExpectEnd().IgnoreError();
}

}  // namespace truestack
