"""A repository that holds the truestack on PATH, so that another workspace need not build one."""

def _installed_truestack_impl(ctx):
    program = ctx.which("truestack")
    if not program:
        fail("truestack is not on PATH; `tools/bazel run //:install -- PREFIX` installs it")
    ctx.symlink(program, "truestack")
    ctx.file("BUILD.bazel", 'exports_files(["truestack"])\n')

installed_truestack = repository_rule(
    implementation = _installed_truestack_impl,
    environ = ["PATH"],
    local = True,
)
