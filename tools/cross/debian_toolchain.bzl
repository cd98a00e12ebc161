"""Debian's cross compiler, with another port's static libraries.

Their headers are the same in every port, so the compiler reads the host's.
"""

load("//tools/rules:architectures.bzl", "BY_NAME")
load(":boards.bzl", "BOARDS")

_PACKAGES = ["libabsl-dev", "libbz2-dev", "libcapstone-dev", "libdw-dev", "libiberty-dev", "liblzma-dev", "libxxhash-dev", "libzstd-dev"]

# The C library is not among them, since it must be the compiler's own.
_ARCHIVES = ["libabsl_", "libbz2.", "libcapstone.", "libdw.", "libelf.", "libiberty.", "liblzma.", "libxxhash.", "libz.", "libzstd."]

_BUILD = """
load("@bazel_tools//tools/cpp:unix_cc_toolchain_config.bzl", "cc_toolchain_config")

filegroup(name = "archives", srcs = glob(["lib/*.a"]))

filegroup(name = "nothing")

cc_toolchain_config(
    name = "config",
    abi_libc_version = "local",
    abi_version = "local",
    compile_flags = ["-D_FILE_OFFSET_BITS=64", "-Wno-psabi"],
    compiler = "gcc",
    cpu = "{triple}",
    cxx_builtin_include_directories = ["/usr/{triple}/include", "/usr/lib/gcc-cross/{triple}", "/usr/include"],
    host_system_name = "local",
    link_flags = ["-static", "-s", "-Wl,--gc-sections", "-Lexternal/{name}/lib"],
    link_libs = ["-Wl,--start-group"] + {libraries} + ["-lstdc++", "-lm", "-latomic", "-Wl,--end-group"],
    opt_compile_flags = ["-O2", "-DNDEBUG", "-ffunction-sections", "-fdata-sections"],
    target_libc = "glibc",
    target_system_name = "{triple}",
    tool_paths = {{
        tool: "/usr/bin/{triple}-" + tool
        for tool in ["ar", "cpp", "gcc", "gcov", "ld", "nm", "objcopy", "objdump", "strip"]
    }} | {{"llvm-cov": "/usr/bin/llvm-cov", "llvm-profdata": "/usr/bin/llvm-profdata"}},
    toolchain_identifier = "{triple}",
    unfiltered_compile_flags = ["-fno-canonical-system-headers"],
)

cc_toolchain(
    name = "toolchain",
    all_files = ":archives",
    compiler_files = ":nothing",
    dwp_files = ":nothing",
    linker_files = ":archives",
    objcopy_files = ":nothing",
    strip_files = ":nothing",
    toolchain_config = ":config",
    visibility = ["//visibility:public"],
)
"""

def _debian_toolchain_impl(ctx):
    port = ctx.attr.port
    ctx.report_progress("Unpacking Debian's {} libraries".format(port))
    unpacked = ctx.execute([ctx.path(ctx.attr._unpack), "libraries-" + port, port] + _PACKAGES)
    if unpacked.return_code != 0:
        fail("cannot fetch Debian's {} libraries: {}".format(port, unpacked.stderr))
    libraries = []
    for file in ctx.path("{}/usr/lib/{}".format(unpacked.stdout.strip(), ctx.attr.triple)).readdir():
        if file.basename.endswith(".a") and any([file.basename.startswith(start) for start in _ARCHIVES]):
            ctx.symlink(file, "lib/" + file.basename)
            libraries.append("-l:" + file.basename)
    ctx.file("BUILD.bazel", _BUILD.format(name = ctx.name, triple = ctx.attr.triple, libraries = sorted(libraries)))

_debian_toolchain = repository_rule(
    implementation = _debian_toolchain_impl,
    attrs = {
        "port": attr.string(),
        "triple": attr.string(),
        "_unpack": attr.label(default = "//generators/packages:unpack_debian_packages.sh"),
    },
)

# buildifier: disable=unnamed-macro
def debian_toolchains():
    """Declares @debian_ARCH for each board. Nothing is fetched until a build needs it."""
    for arch in BOARDS:
        _debian_toolchain(name = "debian_" + arch, port = BY_NAME[arch].port, triple = BY_NAME[arch].triple)
        native.register_toolchains("//tools/cross:{}_toolchain".format(arch))
