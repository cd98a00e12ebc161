"""Gathers what is installed: the program, its bundle and its manual."""

load("//tools/toolchain:bundle.bzl", "BundleInfo")

def _staged_impl(ctx):
    layout = {"lib/truestack/" + path: file for path, file in ctx.attr.bundle[BundleInfo].files.items()}
    layout |= {"share/doc/truestack/" + file.owner.name: file for file in ctx.files.manual}
    layout["lib/truestack/licenses/README.md"] = ctx.file._about_licenses
    layout["bin/truestack"] = ctx.executable.program
    prefix = ctx.actions.declare_directory(ctx.label.name)
    ctx.actions.run_shell(
        command = 'set -e; while (($# > 0)); do install -D "$1" "$2"; shift 2; done',
        arguments = [word for path, file in layout.items() for word in [file.path, prefix.path + "/" + path]],
        inputs = layout.values(),
        outputs = [prefix],
        use_default_shell_env = True,
    )
    return [DefaultInfo(files = depset([prefix]), runfiles = ctx.runfiles([prefix]))]

staged = rule(
    implementation = _staged_impl,
    attrs = {
        "bundle": attr.label(providers = [BundleInfo]),
        "manual": attr.label(default = "//:manual"),
        "program": attr.label(executable = True, cfg = "target"),
        "_about_licenses": attr.label(default = ":licenses.md", allow_single_file = True),
    },
)
