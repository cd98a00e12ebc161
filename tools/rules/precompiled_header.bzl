"""Parses once the library headers that every test would otherwise parse for itself."""

load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain", "use_cpp_toolchain")

def _precompiled_header_impl(ctx):
    header = ctx.outputs.header
    ctx.actions.write(header, "".join(["#include <{}>\n".format(name) for name in ctx.attr.includes]))
    toolchain = find_cpp_toolchain(ctx)

    # Clang's would hold the sandbox's paths, so other compilers get the header as text.
    if toolchain.compiler != "gcc":
        return []
    precompiled = ctx.actions.declare_file(header.basename + ".gch")
    features = cc_common.configure_features(ctx = ctx, cc_toolchain = toolchain, requested_features = ctx.features)
    action = dict(feature_configuration = features, action_name = "c++-compile")
    libraries = [dep[CcInfo].compilation_context for dep in ctx.attr.deps]
    variables = cc_common.create_compile_variables(
        feature_configuration = features,
        cc_toolchain = toolchain,
        user_compile_flags = ctx.fragments.cpp.copts + ctx.fragments.cpp.cxxopts + ctx.attr.copts + ["-x", "c++-header"],
        system_include_directories = depset(transitive = [library.system_includes for library in libraries]),
        source_file = header.path,
        output_file = precompiled.path,
    )
    ctx.actions.run(
        executable = cc_common.get_tool_for_action(**action),
        arguments = cc_common.get_memory_inefficient_command_line(variables = variables, **action),
        inputs = depset([header], transitive = [toolchain.all_files] + [library.headers for library in libraries]),
        outputs = [precompiled],
        use_default_shell_env = True,
        mnemonic = "PrecompileHeader",
    )
    return [DefaultInfo(files = depset([precompiled]))]

precompiled_header = rule(
    doc = "Writes `header`, and beside it the .gch that GCC reads in its place.",
    implementation = _precompiled_header_impl,
    attrs = {
        "copts": attr.string_list(),
        "deps": attr.label_list(providers = [CcInfo]),
        "header": attr.output(),
        "includes": attr.string_list(),
        "_cc_toolchain": attr.label(default = "@bazel_tools//tools/cpp:current_cc_toolchain"),
    },
    fragments = ["cpp"],
    toolchains = use_cpp_toolchain(),
)
