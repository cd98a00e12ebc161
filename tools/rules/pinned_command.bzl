"""Like genrule, for a command that runs pinned programs."""

def _pinned_command_impl(ctx):
    roots = [repository.label.workspace_root for repository in ctx.attr.pinned]
    ctx.actions.run_shell(
        command = "set -euo pipefail; PINNED=external PATH={}:$PATH; {}".format(
            ":".join([root + "/path" for root in roots]),
            ctx.expand_location(ctx.attr.cmd),
        ),
        inputs = depset(ctx.files.srcs, transitive = [repository.files for repository in ctx.attr.pinned]),
        outputs = ctx.outputs.outs,
        # Bazel reuses a sandbox within a mnemonic, which spares it a compiler's thousands of links.
        mnemonic = "Run" + "".join(ctx.attr.pinned[0].label.workspace_name.title().split("_")),
        progress_message = "Building %{output}",
        use_default_shell_env = True,
    )
    return [DefaultInfo(files = depset(ctx.outputs.outs))]

pinned_command = rule(
    implementation = _pinned_command_impl,
    attrs = {
        "cmd": attr.string(doc = "For bash. Only $(location) is expanded."),
        "outs": attr.output_list(),
        "pinned": attr.label_list(doc = "Files from tools/toolchain's repositories, whose programs go on PATH."),
        "srcs": attr.label_list(allow_files = True),
    },
)
