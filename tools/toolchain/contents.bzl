"""The targets of each repository that repositories.bzl unpacks. Each macro is a whole BUILD file."""

load("@bazel_tools//tools/cpp:unix_cc_toolchain_config.bzl", "cc_toolchain_config")
load("//tools/cross:boards.bzl", "BOARDS")
load("//tools/rules:architectures.bzl", "BY_NAME")
load(":hosts.bzl", "HOSTS")

_PUBLIC = ["//visibility:public"]
_HEADERS = ["**/include/**"]
_ARCHIVES = ["**/*.a", "**/*.o"]

def _group(name, patterns, exclude = []):
    skipped = ["BUILD.bazel", "WORKSPACE", "**/* *", "**/*:*"]  # Bazel cannot name the last two.
    native.filegroup(name = name, srcs = native.glob(patterns, exclude + skipped, allow_empty = True), visibility = _PUBLIC)

def _files(name, exclude = []):
    _group(name, ["**"], exclude + ["usr/share/doc/**"])

def _licenses():
    _group("licenses", ["packages.txt", "usr/share/common-licenses/*", "usr/share/doc/*/copyright"])

def _toolchain(name, repository, compiler, tools, compile_flags = [], link_flags = [], linker_files = []):
    native.filegroup(name = name + "_linker", srcs = [":linker"] + linker_files)
    cc_toolchain_config(
        name = name + "_config",
        abi_libc_version = "2.36",
        abi_version = "gcc",
        compile_flags = ["-U_FORTIFY_SOURCE", "-fstack-protector", "-fno-omit-frame-pointer"] + compile_flags,
        compiler = compiler,
        conly_flags = ["-xc"],  # The driver is that of C++.
        cpu = name,
        cxx_builtin_include_directories = ["%package(@{}//)%/usr".format(repository)],
        dbg_compile_flags = ["-g"],
        host_system_name = "linux",
        link_flags = ["-static-libgcc", "-Wl,--as-needed", "-Wl,-z,relro,-z,now"] + link_flags,
        link_libs = ["-l:libatomic.a"] if name == "board" else [],
        # All code is position-independent, which would otherwise keep most functions from being inlined.
        opt_compile_flags = ["-g0", "-O2", "-fno-semantic-interposition", "-D_FORTIFY_SOURCE=1", "-DNDEBUG", "-ffunction-sections", "-fdata-sections"],
        opt_link_flags = ["-Wl,--gc-sections"],
        supports_start_end_lib = name != "board",
        target_libc = "glibc",
        target_system_name = "linux",
        tool_paths = {
            tool: tools + tool
            for tool in ["ar", "cpp", "gcov", "ld", "llvm-cov", "llvm-profdata", "nm", "objcopy", "objdump", "strip"]
        } | {"gcc": tools + "g++" if compiler == "gcc" else "path/clang++"},
        toolchain_identifier = repository + "_" + name,
    )
    native.cc_toolchain(
        name = name,
        all_files = ":files",
        ar_files = ":linker",
        as_files = ":compiler",
        compiler_files = ":compiler",
        dwp_files = ":linker",
        linker_files = name + "_linker",
        objcopy_files = ":linker",
        strip_files = ":linker",
        toolchain_config = name + "_config",
        visibility = _PUBLIC,
    )

def _compiler_files(unread = _ARCHIVES):
    _files("files")
    _files("compiler", unread + ["usr/share/**"])
    _files("linker", _HEADERS + ["**/cc1*", "usr/share/**"])

# buildifier: disable=unnamed-macro
def programs(_repository, _arch):
    _files("files")

# buildifier: disable=unnamed-macro
def go(_repository, _arch):
    """The compiler and its library, less what no fixture needs. Some tests have names that are not ASCII."""
    unused = ["*_test.go", "testdata/**", "cmd/**", "crypto/**", "net/**", "vendor/**", "*.a"]
    _files("files", ["usr/share/**", "usr/lib/go-1.19/test/**", "usr/lib/go-1.19/misc/**"] + ["**/" + pattern for pattern in unused])
    _group("pprof", ["usr/lib/go-1.19/pkg/tool/*/pprof"])

# buildifier: disable=unnamed-macro
def guest_gcc(_repository, _arch):
    _compiler_files()
    _group("c_files", ["**"], ["**/c++/**", "**/cc1plus*", "usr/share/**"])

# buildifier: disable=unnamed-macro
def guest_sysroots(_repository, _arch):
    for name, arch in BY_NAME.items():
        _group(name, ["usr/{}/lib*/*.so*".format(arch.triple)])

# buildifier: disable=unnamed-macro
def gcc(repository, arch):
    """A compiler, for guests and, as a toolchain, for truestack itself.

    Args:
      repository: This one's name.
      arch: What it builds for.
    """
    guest_gcc(repository, arch)
    tools = "path/{}-".format(BY_NAME[arch].triple)

    # GCC 12 has other false alarms on each target, so the x86_64 build answers for warnings.
    # There, `rep movs` is slower than memcpy for the few hundred bytes that most copies have.
    flags = ["-mstringop-strategy=libcall"] if arch == "x86_64" else ["-w"]
    if arch in HOSTS:
        mold = Label("@truestack_mold//:files")
        _toolchain("host", repository, "gcc", tools, flags, link_flags = ["-B{}/usr/libexec/mold".format(mold.workspace_root)], linker_files = [mold])
    if arch in BOARDS:
        archives = Label("@truestack_libraries_{}//:archives".format(arch))
        _toolchain(
            "board",
            repository,
            "gcc",
            tools,
            compile_flags = ["-D_FILE_OFFSET_BITS=64", "-Wno-psabi"] + flags,
            link_flags = ["-s", "-L{}/usr/lib/{}".format(archives.workspace_root, BY_NAME[arch].triple)],
            linker_files = [archives],
        )

# buildifier: disable=unnamed-macro
def sanitizers(repository, arch):
    """clang, with GCC's libraries.

    Args:
      repository: This one's name.
      arch: The host's.
    """

    # clang finds GCC's headers by its crtbegin.o.
    _compiler_files(unread = ["**/*.a"])
    _group("symbolizer", ["path/llvm-symbolizer", "usr/lib/llvm-14/bin/lo*", "usr/lib/llvm-14/bin/llvm-symbolizer*", "**/*-linux-gnu/*.so.*"])
    root = "external/" + repository
    flags = ["--sysroot=" + root, "--gcc-toolchain={}/usr".format(root)]
    _toolchain("host", repository, "clang", "path/{}-".format(BY_NAME[arch].triple), flags, flags + ["-fuse-ld=lld"])

# buildifier: disable=unnamed-macro
def libraries(repository, arch):
    """Headers, which are the same in every port, and one port's archives.

    Args:
      repository: This one's name.
      arch: Whose archives they are.
    """
    triple = BY_NAME[arch].triple
    folder = "usr/lib/" + triple
    _licenses()
    _group("archives", [folder + "/" + name for name in ["*.a", "libdw.so", "libbenchmark.so*"]])
    headers = native.glob(["usr/include/**"], ["usr/include/{}/**".format(triple)])
    native.cc_library(name = "headers", textual_hdrs = headers, includes = ["usr/include"], visibility = _PUBLIC)
    native.cc_library(
        name = "link",
        additional_linker_inputs = [":archives"],
        linkopts = ["-Lexternal/{}/{}".format(repository, folder)],
        visibility = _PUBLIC,
    )
    native.cc_library(
        name = "libunwind_headers",
        textual_hdrs = native.glob(["usr/include/{}/libunwind*".format(triple)], allow_empty = True),
        includes = ["usr/include/" + triple],
        visibility = _PUBLIC,
    )
    native.cc_library(name = "benchmark", srcs = native.glob([folder + "/libbenchmark.so.1debian"], allow_empty = True), visibility = _PUBLIC)

# The libraries that QEMU loads, and then those of the peers libdw and libunwind.
_HOST_LIBRARIES = (
    "c.so.6 m.so.6 capstone.so.4 ffi.so.8 gcc_s.so.1 glib-2.0.so.0 gmodule-2.0.so.0 gmp.so.10 " +
    "gnutls.so.30 hogweed.so.6 idn2.so.0 nettle.so.8 numa.so.1 p11-kit.so.0 pcre2-8.so.0 tasn1.so.6 " +
    "unistring.so.2 uring.so.2 z.so.1 bz2.so.1.0 dw.so.1 elf.so.1 lzma.so.5 unwind.so.8 " +
    "unwind-x86_64.so.8 unwind-aarch64.so.8"
).split(" ")

# buildifier: disable=unnamed-macro
def emulator(_repository, _arch):
    """QEMU, and the libraries that are installed beside it.

    Args:
      _repository: Unused.
      _arch: Unused.
    """
    qemus = [arch.qemu for arch in BY_NAME.values()]
    _licenses()
    suffix = ".elf" if native.glob(["path/*"], allow_empty = True) else ""
    _group("qemu", ["usr/bin/" + qemu + suffix for qemu in qemus])
    _group("libraries", ["**/*-linux-gnu/lib" + name for name in _HOST_LIBRARIES] + ["lib/*-linux-gnu/ld-linux*"])
    native.filegroup(
        name = "files",
        srcs = [":libraries", ":qemu"] + native.glob(["path/" + qemu for qemu in qemus] + ["usr/bin/loader*"], allow_empty = True),
        visibility = _PUBLIC,
    )

# buildifier: disable=unnamed-macro
def sysroots(_repository, _arch):
    _licenses()
    for name, arch in BY_NAME.items():
        wanted = ["ld*", "libc", "libdl", "libgcc_s", "libm", "libmvec", "libpthread", "libresolv", "librt", "libstdc++", "libutil"]
        _group(name, ["usr/{}/lib/{}.so.*".format(arch.triple, stem) for stem in wanted], ["**/*.so.*.*"])
