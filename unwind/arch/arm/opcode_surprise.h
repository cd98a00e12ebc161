// Written by generate_opcode_surprise.cc. Do not edit.
//
// For each top byte, -log2 of its share of compiled instructions, as one hexadecimal digit.
#pragma once

#include <string_view>

namespace truestack {

inline constexpr std::string_view kThumbSurprise =
    "9cef9ba9baeedffdcdfffffa9a89799c7776999a6776899a9a98aaabbba9cccd"
    "8b6a473888769abc8effccff7bffadff6889aaaa5788889aacedffff8bccefdd"
    "cefffffcbcffefff99879aaa88769aaaffffffffaaaabbcb77a9a8fff8bbb8f5"
    "ffffeefffffeefff659999ff88a999fb8defa9856686a77a457767844a88eeba";
inline constexpr std::string_view kArmSurprise =
    "f998d8fcbf5fffffa997d8fccf5fffffdbdafdffff9fffffdabafaffff8fffff"
    "ffffffffffcfffffffffffffffefffffffffffffffffffffffffffffffefffff"
    "ddbafcffff8fffffbccafcffef8fffffdbecfcffffaffffffccbfcffff9fffff"
    "ddcbfcffff9ffffffeebfdffdf9fffff4343829567449779ffaaabffffafffff";

}  // namespace truestack
