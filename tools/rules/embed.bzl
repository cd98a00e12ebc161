"""Puts files inside a program, so that it works wherever it is copied."""

load(":uninstrumented.bzl", "uninstrumented")

_SOURCE = """#include "unwind/io/embedded_file.h"
{files}
namespace truestack {{
std::vector<EmbeddedFile> {function}() {{ return {{{entries}}}; }}
}}
"""

_FILE = """
asm(R"(.pushsection .rodata
{symbol}_start: .incbin "{path}"
{symbol}_end:
.popsection)");
extern "C" __attribute__((visibility("hidden"))) const char {symbol}_start[], {symbol}_end[];
"""

def _embedding_source_impl(ctx):
    files, entries = [], []
    for index, file in enumerate(ctx.files.files):
        symbol = "{}_{}".format(ctx.attr.function, index)
        files.append(_FILE.format(symbol = symbol, path = file.path))
        entries.append('{{"{0}", {{{1}_start, {1}_end}}}}'.format(file.basename, symbol))
    source = ctx.actions.declare_file(ctx.label.name + ".cc")
    ctx.actions.write(source, _SOURCE.format(
        files = "".join(files),
        function = ctx.attr.function,
        entries = ", ".join(entries),
    ))
    return [DefaultInfo(files = depset([source]))]

_embedding_source = rule(
    implementation = _embedding_source_impl,
    attrs = {"files": attr.label_list(allow_files = True), "function": attr.string()},
)

def embed(name, function, files):
    """A library that defines `std::vector<truestack::EmbeddedFile> FUNCTION()`."""
    uninstrumented(name = name + "_files", files = files)
    _embedding_source(name = name + "_source", function = function, files = [name + "_files"])
    native.cc_library(
        name = name,
        srcs = [name + "_source"],
        additional_compiler_inputs = [name + "_files"],
        linkstatic = True,
        deps = ["//unwind/io:bytes"],
    )
