"""Collects what each architecture defines, so that no source file has to list them."""

_SOURCE = """#include "{header}"
namespace truestack {{
{type} {functions};
std::vector<{type}*> {registry}() {{ return {{{entries}}}; }}
}}
"""

def registry(name, header, type, function, file, stems):
    """Writes NAME.cc, which defines `std::vector<TYPE*> All<TYPE>s()`.

    Args:
      name: The stem of the source that it writes.
      header: Where the type is declared.
      type: An alias of a function type.
      function: The name of an entry, with {} for its capitalized stem.
      file: The source that defines it, with {} for its stem.
      stems: One for each architecture. None gives a null entry.

    Returns:
      The sources to compile.
    """
    functions = {file.format(stem): function.format(stem.capitalize()) for stem in stems if stem}
    for source, entry in functions.items():
        if not native.glob([source], allow_empty = True):
            fail("tools/rules/architectures.bzl calls for {}/{}, which should define {}()".format(native.package_name(), source, entry))
    native.genrule(
        name = name,
        outs = [name + ".cc"],
        cmd = "echo '{}' >$@".format(_SOURCE.format(
            header = header,
            type = type,
            functions = ", ".join(functions.values()),
            registry = "All{}s".format(type),
            entries = ", ".join([functions[file.format(stem)] if stem else "nullptr" for stem in stems]),
        )),
    )
    return list(functions) + [name + ".cc"]
