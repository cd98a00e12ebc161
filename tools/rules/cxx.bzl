"""The C++ targets of this project. All of them may use Abseil and fmt."""

# Only programs link Abseil. Debian's archives of it cannot go into the plugin, which is shared.
_BASICS = [Label("//tools/libraries:fmt")]
_ABSL = Label("//tools/libraries:absl")
_GTEST = Label("//tools/libraries:gtest")
_STATIC = Label("//tools/libraries:static")
_TEST_HEADER = str(Label("//tools/libraries:for_tests"))

# Tests spend their time in the libraries, so optimizing them only slows the build. GCC reads a
# precompiled header only with the flags that it was compiled with.
TEST_COPTS = ["-O0", "-U_FORTIFY_SOURCE", "-fPIC"]

# The linker keeps any one copy of an inline function. -fwhole-program makes these slow copies
# private, so that hot code never gets them.
_UNOPTIMIZED = ["-O0", "-U_FORTIFY_SOURCE", "-fwhole-program"]

def _joined_source_impl(ctx):
    source = ctx.actions.declare_file(ctx.label.name + ".cc")
    outside = "../{}/".format(ctx.label.workspace_name)  # Where another workspace has this one.
    ctx.actions.write(source, "".join(['#include "{}"\n'.format(file.short_path.removeprefix(outside)) for file in ctx.files.srcs]))
    return [DefaultInfo(files = depset([source]))]

_joined_source = rule(implementation = _joined_source_impl, attrs = {"srcs": attr.label_list(allow_files = True)})

# Most of a file's compile time goes to the templates that its neighbours instantiate too. So the
# sources of a target are compiled as one, in about a third of the time.
def _compile(name, srcs, deps, testonly, apart = False, optimize = True, hot = True, copts = [], **attributes):
    joins = len(srcs) > 1 and not apart
    if joins:
        _joined_source(name = name + "_joined", srcs = srcs, testonly = testonly)
    copts = copts + (["-Wno-subobject-linkage", "-Wno-unknown-warning-option"] if joins else [])
    copts += [] if optimize else _UNOPTIMIZED
    copts += [] if hot else ["-O1"]
    native.cc_library(
        name = name,
        srcs = [name + "_joined"] if joins else srcs,
        additional_compiler_inputs = (srcs if joins else []) + ([_TEST_HEADER, _TEST_HEADER + ".h"] if testonly else []),
        copts = copts + (TEST_COPTS + ["-include", "$(location {}.h)".format(_TEST_HEADER)] if testonly else []),
        deps = deps + _BASICS,
        linkstatic = True,  # Or //... would link a shared copy that nothing loads.
        testonly = testonly,
        **attributes
    )

def _matching(stems, suffix, exclude):
    skipped = exclude + ["**/*_test", "**/*_fuzzer"]
    return native.glob([stem + suffix for stem in stems], [stem + suffix for stem in skipped], allow_empty = True)

def library(name, files = ["*"], exclude = [], generated = [], deps = [], testonly = False, apart = False, optimize = True, hot = True, **attributes):
    """The sources of a folder, less its tests and fuzzers. They share one anonymous namespace.

    Args:
      name: By custom the folder's.
      files: Patterns for the stems of its .cc and .h files.
      exclude: Stems that belong to another target.
      generated: Sources that a rule writes.
      deps: What it includes, besides Abseil and fmt.
      testonly: Whether only tests use it. It is then not optimized.
      apart: Compiles each source by itself, for files that use the same private names.
      optimize: False suits code that is never hot and slow to compile. It can export only main().
      hot: False suits code that does nothing for each sample. It is optimized less, to build sooner.
      **attributes: For cc_library.
    """
    srcs = _matching(files, ".cc", exclude) + generated
    _compile(name, srcs, deps, testonly, apart, optimize, hot, hdrs = _matching(files, ".h", exclude), **attributes)

def _code_of(name, srcs, deps, testonly, **attributes):
    _compile(name + "_code", srcs, deps, testonly, alwayslink = True, visibility = ["//visibility:private"], **attributes)
    return [name + "_code"]

def program(name, src = None, deps = [], testonly = False, optimize = True, static = True, **attributes):
    """A program built from `src`, which by default is NAME.cc. A test's program has GoogleTest."""
    code = _code_of(name, [src or name + ".cc"], deps, testonly, optimize = optimize, tags = attributes.get("tags"))
    libraries = [_ABSL] + ([_GTEST] if testonly else []) + [_STATIC if static else Label("//tools/libraries:dynamic")]
    native.cc_binary(name = name, testonly = testonly, deps = code + libraries, **attributes)

def unit_test(name, srcs = None, deps = [], size = "small", **attributes):
    """A GoogleTest binary built from `srcs`, which by default is NAME.cc."""
    code = _code_of(name, srcs or [name + ".cc"], deps, testonly = True, tags = [tag for tag in attributes.get("tags", []) if tag == "manual"])
    native.cc_test(name = name, size = size, deps = code + [_ABSL, _GTEST, _STATIC], **attributes)

def fuzzer(name, longest_input, deps = []):
    """A libFuzzer program built from NAME.cc. Without --config=fuzz, it is compiled but not linked.

    Args:
      name: The stem of its source, and the directory of its seeds.
      longest_input: In bytes.
      deps: The libraries that it calls.
    """
    native.cc_binary(
        name = name,
        testonly = True,
        args = ["-max_len={}".format(longest_input)],
        linkopts = ["-fsanitize=fuzzer"],
        target_compatible_with = select({"//tools/rules:fuzzing": [], "//conditions:default": ["//tools/rules:needs_config_fuzz"]}),
        deps = _code_of(name, [name + ".cc"], deps + ["//unwind/io:fuzz_target"], testonly = True) + [_ABSL, _STATIC],
    )
