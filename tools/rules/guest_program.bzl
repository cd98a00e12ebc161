"""Cross-compiles a program to run under QEMU.

A variant is a list of traits joined by dashes, such as "O2-fp" or "Os-nofp-clang-lld".
"""

load(":architectures.bzl", "BY_NAME")
load(":pinned_command.bzl", "pinned_command")

# Another workspace has this one under external/.
_ROOT = Label("//:truestack").workspace_root or "."

# The flags of the traits that architectures share. architectures.bzl has the others.
_TRAITS = {
    "O0": "-O0",
    "O2": "-O2",
    "O3": "-O3",
    "Os": "-Os",
    "fp": "-fno-omit-frame-pointer",
    "nofp": "-fomit-frame-pointer",
    "clang": "",
    "debian13": "",
    "lld": "-fuse-ld=lld -B$PINNED/truestack_llvm/usr/lib/llvm-14/bin",
    "mold": "-B$PINNED/truestack_mold/usr/libexec/mold",
    "static": "-static",
    "nopie": "-fno-pie -no-pie",
    "nodebug": "-g0",
    "debugframe": "-fno-asynchronous-unwind-tables -fno-unwind-tables",
    "gz": "-gz",
    "notables": "-g0 -fno-asynchronous-unwind-tables -fno-unwind-tables",
    "stripped": "",
    "debuglink": "",
    "minidebug": "",
}

_RUST_TRAITS = {
    "O0": "-C opt-level=0",
    "O2": "-C opt-level=2",
    "fp": "-C force-frame-pointers=yes",
    "nofp": "",
}

_EVERY_TRAIT = {trait: None for arch in BY_NAME.values() for trait in _TRAITS | arch.traits}

def _flags_of_trait(trait, arch):
    if trait not in _EVERY_TRAIT:
        fail("no trait '{}'; use some of {}".format(trait, ", ".join(_EVERY_TRAIT)))
    return BY_NAME[arch].traits.get(trait, _TRAITS.get(trait))

def _prefix_of_compilers(traits):
    return "truestack_debian13_" if "debian13" in traits else "truestack_"

def has_variant(arch, variant):
    """Whether the architecture has every trait of the variant, and can build them together."""
    traits = variant.split("-")
    is_lacking = any([all([trait in traits for trait in lack.split("-")]) for lack in BY_NAME[arch].lacks])
    return not is_lacking and None not in [_flags_of_trait(trait, arch) for trait in traits]

def compiler_command(arch, variant, is_cxx = False):
    """The command that compiles and links C or C++ for a variant, without its files.

    It needs the repositories of pinned_for() in the folder $PINNED, and their programs on PATH.

    Args:
      arch: One of ARCHITECTURES.
      variant: Traits joined by dashes.
      is_cxx: Whether the source is C++.

    Returns:
      Words joined by spaces.
    """
    traits = variant.split("-")
    flags = [_flags_of_trait(trait, arch) for trait in traits]
    if "clang" in traits:
        compiler = "{} --target={} -Wno-unused-command-line-argument".format("clang++" if is_cxx else "clang", BY_NAME[arch].triple)
        root = "$PINNED/{}gcc_{}".format(_prefix_of_compilers(traits), arch)
        flags += ["--sysroot=" + root, "--gcc-toolchain={}/usr".format(root), "-B{}/usr/{}/bin".format(root, BY_NAME[arch].triple)]
    else:
        compiler = "{}-{}".format(BY_NAME[arch].triple, "g++" if is_cxx else "gcc")
    return " ".join([compiler, "-Wall -Wextra -Werror -I" + _ROOT + " -pthread -g -fasynchronous-unwind-tables"] + [flag for flag in flags if flag])

def pinned_for(arch, variant = "", src = ""):
    """The files of the compilers and linkers that a build uses.

    Args:
      arch: What it is for.
      variant: Its traits, which may ask for other tools than GCC 12.
      src: Its source, whose suffix tells the language.

    Returns:
      A list of labels.
    """
    traits = variant.split("-")
    others = {"llvm": "clang" in traits or "lld" in traits, "mold": "mold" in traits, "rust": src.endswith(".rs")}
    prefix = _prefix_of_compilers(traits)
    return [Label("@{}gcc_{}//:{}".format(prefix, arch, "c_files" if src.endswith((".c", ".S")) else "files"))] + [
        Label("@{}{}//:files".format(prefix, name))
        for name, is_used in others.items()
        if is_used
    ]

# In these commands, $P is the program.
def _build_commands(src, arch, variant, copts):
    if src.endswith(".rs"):
        flags = [_RUST_TRAITS[trait] for trait in variant.split("-")] + copts
        return ["rustc --edition 2021 -D warnings -g -C codegen-units=1 -C linker=x86_64-linux-gnu-gcc --remap-path-prefix=$PWD=. {} --emit link=$P,obj=$P.o $(location {})".format(" ".join(flags), src)]
    command = " ".join([compiler_command(arch, variant, src.endswith(".cc")), "-fdebug-prefix-map=$PWD=."] + copts)
    return ["{} -c $(location {}) -o $P.o".format(command, src), command + " $P.o -o $P"]

# What some traits do after the link: objcopy's arguments, and the suffixes of the files they add.
_SPLITS = {
    "stripped": (["$P $P.symbols", "--strip-all $P"], [".symbols"]),
    "debuglink": (["--only-keep-debug $P $P.debug", "--strip-all --add-gnu-debuglink=$P.debug $P"], [".debug"]),
    "minidebug": (["--only-keep-debug $P $P.mini && xz -f $P.mini", "--strip-all --add-section .gnu_debugdata=$P.mini.xz $P"], []),
}

def guest_program(name, src, arch, variant = "O2-nofp", hdrs = [], copts = [], **attributes):
    """Builds the program NAME, and NAME.o, whose symbols tell the source's code from the libraries'.

    Args:
      name: The output file, which is also its label.
      src: One C, C++, assembly or Rust file.
      arch: One of ARCHITECTURES.
      variant: Traits joined by dashes.
      hdrs: The project's headers that it includes.
      copts: More flags, for compiling and linking.
      **attributes: For the rule that builds it.

    Returns:
      The files that it makes.
    """
    commands = ["P=$(location {})".format(name)] + _build_commands(src, arch, variant, copts)
    files = [name, name + ".o"]
    for trait in variant.split("-"):
        steps, suffixes = _SPLITS.get(trait, ([], []))
        commands += ["{}-objcopy {}".format(BY_NAME[arch].triple, step) for step in steps]
        files += [name + suffix for suffix in suffixes]
    pinned = pinned_for(arch, variant, src)
    pinned_command(name = name + "_build", srcs = [src] + hdrs, outs = files, pinned = pinned, cmd = " && ".join(commands), **attributes)
    return files

def go_program(name, src, arch, calls_c = False, **attributes):
    """Builds the Go program NAME, with no symbols or DWARF.

    Args:
      name: The output file, which is also its label.
      src: One Go file.
      arch: One of ARCHITECTURES.
      calls_c: Whether it uses cgo.
      **attributes: For the rule that builds it.
    """
    settings = [
        "GOROOT=$PWD/$PINNED/truestack_go/usr/lib/go-1.19",
        "GOCACHE=$PWD/go-cache GOPATH=$PWD/go-path GO111MODULE=off GOFLAGS=-trimpath",
        "GOARCH=" + {"i686": "386", "x86_64": "amd64", "armv7": "arm", "aarch64": "arm64"}.get(arch, arch),
        "CGO_ENABLED=1 CC=$PWD/$PINNED/truestack_gcc_{}/path/{}-gcc".format(arch, BY_NAME[arch].triple) if calls_c else "CGO_ENABLED=0",
    ]
    pinned_command(
        name = name + "_build",
        srcs = [src],
        outs = [name],
        pinned = [Label("@truestack_go//:files")] + (pinned_for(arch, src = ".c") if calls_c else []),
        cmd = "{} $PINNED/truestack_go/usr/lib/go-1.19/bin/go build -ldflags='-s -w' -o $(location {}) $(location {})".format(" ".join(settings), name, src),
        **attributes
    )
