"""Collects what each architecture defines, so that no source file has to list them."""

load(":architectures.bzl", "BY_NAME")

_SOURCE = """#include "{header}"
namespace truestack {{
{type} {functions};
std::vector<{type}*> {registry}() {{ return {{{entries}}}; }}
}}
"""

def registry(name, header, type, entries):
    """Writes NAME.cc, which defines `std::vector<TYPE*> All<TYPE>s()`.

    Args:
      name: The stem of the source that it writes.
      header: Where the type is declared.
      type: An alias of a function type.
      entries: For each architecture, a function and the source that defines it. None gives a null.

    Returns:
      The source to compile, in a list.
    """
    functions = dict([entry for entry in entries if entry])
    for function, source in functions.items():
        if not native.glob([source], allow_empty = True):
            fail("tools/rules/architectures.bzl calls for {}/{}, which should define {}()".format(native.package_name(), source, function))
    native.genrule(
        name = name,
        outs = [name + ".cc"],
        cmd = "echo '{}' >$@".format(_SOURCE.format(
            header = header,
            type = type,
            functions = ", ".join(functions.keys()),
            registry = "All{}s".format(type),
            entries = ", ".join([entry[0] if entry else "nullptr" for entry in entries]),
        )),
    )
    return [name + ".cc"]

def optional_registry(name, stem, function, type):
    """A registry of what FOLDER/STEM.cc defines in unwind/arch, for the folders that have that file.

    Args:
      name: The target's name.
      stem: Names the folders' files, and the header that declares the registry.
      function: What each file defines, with {} for the folder's capitalised name.
      type: What those functions return.

    Returns:
      The generated source, as a list for srcs.
    """
    folders = [arch.folder for arch in BY_NAME.values()]
    entries = [(function.format(folder.capitalize()), "{}/{}.cc".format(folder, stem)) for folder in folders]
    present = [entry if native.glob([entry[1]], allow_empty = True) else None for entry in entries]
    return registry(name, "unwind/arch/{}.h".format(stem), type, present)
