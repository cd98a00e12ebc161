"""A repository that holds the truestack on PATH, so that another workspace need not build one."""

_BUILD = """load("{}", "installed_program")

installed_program(
    name = "truestack",
    bundle = glob(["bundle/**"], allow_empty = True),
    program = "program",
    visibility = ["//visibility:public"],
)
"""

def _add(ctx, source, name):
    if not any([str(path).startswith("/tmp/") for path in [source, source.realpath]]):
        ctx.symlink(source, name)
        return

    # Bazel's sandbox has a /tmp of its own, where a link would lead nowhere.
    if not source.is_dir:
        ctx.watch(source)
    copied = ctx.execute(["cp", "-RL", source, name])
    if copied.return_code != 0:
        fail(copied.stderr)

def _installed_truestack_impl(ctx):
    program = ctx.which("truestack")
    if not program:
        fail("truestack is not on PATH; `tools/bazel run //:install -- PREFIX` installs it")
    _add(ctx, program, "program")
    bundle = program.realpath.dirname.dirname.get_child("lib", "truestack")
    if bundle.exists:
        _add(ctx, bundle, "bundle")
    ctx.file("BUILD.bazel", _BUILD.format(Label("//tools/toolchain:bundle.bzl")))

installed_truestack = repository_rule(
    implementation = _installed_truestack_impl,
    environ = ["PATH"],
    local = True,
)
