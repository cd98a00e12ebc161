"""Gathers what is installed: the program, its bundle and its manual."""

load("//tools/toolchain:bundle.bzl", "BundleInfo")

# What the program prints of itself.
_DESCRIPTIONS = {
    "share/bash-completion/completions/truestack": "completion bash",
    "share/man/man1/truestack.1": "manual",
    "share/zsh/site-functions/_truestack": "completion zsh",
}

def _staged_impl(ctx):
    layout = {"lib/truestack/" + path: file for path, file in ctx.attr.bundle[BundleInfo].files.items()}
    layout |= {"share/doc/truestack/" + file.owner.name: file for file in ctx.files.manual}
    layout["lib/truestack/licenses/README.md"] = ctx.file._about_licenses
    layout["include/truestack_unwinder.h"] = ctx.file._header
    layout["bin/truestack"] = ctx.executable.program
    prefix = ctx.actions.declare_directory(ctx.label.name)
    ctx.actions.run_shell(
        command = "; ".join([
            "set -e",
            'while (($# > 0)); do install -D "$1" "$2"; shift 2; done',
        ] + [
            "mkdir -p $(dirname {0}/{1}); {2} {3} >{0}/{1}".format(prefix.path, path, ctx.executable._describer.path, words)
            for path, words in _DESCRIPTIONS.items()
        ]),
        arguments = [word for path, file in layout.items() for word in [file.path, prefix.path + "/" + path]],
        inputs = layout.values() + [ctx.executable._describer],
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
        "_header": attr.label(default = "//golden/check/peers/in_process:truestack_unwinder.h", allow_single_file = True),
        # `program` may be for another machine, and the exec configuration would build it all again.
        "_describer": attr.label(default = "//:truestack", executable = True, cfg = "target"),
    },
)
