"""The pinned compilers, libraries and programs, as repositories. Each is fetched when first needed.

generators/packages/debian_sets.txt says what is in each.
"""

load("//tools/cross:boards.bzl", "BOARDS")
load("//tools/rules:architectures.bzl", "BY_NAME", "FULLY_TESTED")
load(":hosts.bzl", "HOSTS")

def _run(ctx, command):
    result = ctx.execute(command, timeout = 3600)
    if result.return_code != 0:
        fail(result.stderr)

def _debian_packages_impl(ctx):
    host = {"amd64": "x86_64"}.get(ctx.os.arch, ctx.os.arch)
    if host not in HOSTS:
        fail("truestack is built on {}, and this machine is {}".format(" or ".join(HOSTS), host))
    arch = BY_NAME[ctx.attr.arch or host]
    sets = ",".join(ctx.attr.sets).format(host = host)
    unpack, make_runnable = [ctx.path(script) for script in [ctx.attr._unpack, ctx.attr._make_runnable]]
    ctx.watch(ctx.attr._lock)
    ctx.report_progress("Unpacking Debian's " + sets)
    _run(ctx, [unpack, arch.port, sets, "."])
    if ctx.attr.has_programs:
        _run(ctx, [make_runnable, "."])
    if ctx.attr.workspace:
        for entry in ctx.path(ctx.attr.workspace).readdir():
            ctx.symlink(entry, entry.basename)
    else:
        ctx.file("BUILD.bazel", 'load("{}", "{}")\n{}("{}", "{}")\n'.format(
            Label(":contents.bzl"),
            ctx.attr.contents,
            ctx.attr.contents,
            ctx.name,
            ctx.attr.target or ctx.attr.arch or host,
        ))

_debian_packages = repository_rule(
    implementation = _debian_packages_impl,
    attrs = {
        "arch": attr.string(doc = "Whose packages to take. By default the host's."),
        "contents": attr.string(default = "programs", doc = "The macro that declares its targets."),
        "has_programs": attr.bool(default = True),
        "sets": attr.string_list(),
        "target": attr.string(doc = "What a compiler builds for."),
        "workspace": attr.string(doc = "A folder that has BUILD files of its own."),
        "_lock": attr.label(default = "//generators/packages:debian.lock"),
        "_make_runnable": attr.label(default = ":make_runnable.sh"),
        "_unpack": attr.label(default = "//generators/packages:unpack_debian.sh"),
    },
)

# buildifier: disable=unnamed-macro
def truestack_dependencies():
    """Declares what building truestack needs. Another workspace's own targets keep their compiler."""
    for arch in BY_NAME:
        _debian_packages(name = "truestack_gcc_" + arch, sets = ["gcc-" + arch], contents = "gcc", target = arch)
        _debian_packages(name = "truestack_debian13_gcc_" + arch, sets = ["debian13-gcc-" + arch], contents = "guest_gcc")
    _debian_packages(name = "truestack_debian13_llvm", sets = ["debian13-llvm"])
    _debian_packages(name = "truestack_debian13_sysroots", sets = ["debian13-sysroots"], contents = "guest_sysroots", has_programs = False)
    for arch in FULLY_TESTED:
        _debian_packages(name = "truestack_runtimes_" + arch, sets = ["runtimes"], arch = arch, has_programs = False)
    for name in ["browser", "cargo", "cmake", "debuginfod", "dpkg", "gdb", "llvm", "mold", "perf", "python", "rust"]:
        _debian_packages(name = "truestack_" + name, sets = [name])
    _debian_packages(name = "truestack_go", sets = ["go"], contents = "go", has_programs = False)
    _debian_packages(name = "truestack_sanitizers", sets = ["gcc-{host}", "llvm", "sanitizers"], contents = "sanitizers")
    _debian_packages(name = "truestack_sysroots", sets = ["sysroots"], contents = "sysroots", has_programs = False)
    _debian_packages(name = "truestack_emulator", sets = ["emulator"], contents = "emulator")
    _debian_packages(name = "truestack_libraries", sets = ["libraries"], contents = "libraries", has_programs = False)
    for arch in BOARDS:
        for name in ["libraries"] + (["emulator"] if arch in HOSTS else []):
            _debian_packages(name = "truestack_{}_{}".format(name, arch), sets = [name], contents = name, arch = arch, has_programs = False)
    native.register_toolchains(str(Label("//tools/toolchain/platforms:all")))

# buildifier: disable=unnamed-macro
def bazel_dependencies():
    """Declares what Bazel's built-in rules load, so that only a Debian mirror need be in reach."""
    _debian_packages(name = "rules_cc", sets = ["rules-cc"], workspace = "usr/share/bazel/rules/cc", has_programs = False)
    _debian_packages(name = "bazel_skylib", sets = ["skylib"], workspace = "usr/share/bazel/tools/skylib", has_programs = False)
    _rules_python(name = "rules_python")

def _rules_python_impl(ctx):
    ctx.file("python/BUILD.bazel")
    ctx.file("python/defs.bzl", "".join([
        "def {0}(**attributes):\n    native.{0}(**attributes)\n".format(name)
        for name in ["py_binary", "py_library", "py_test"]
    ]))

_rules_python = repository_rule(implementation = _rules_python_impl, doc = "Debian has none, and Bazel has these rules built in.")
