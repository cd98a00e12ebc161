"""Cross-compiles a program to run under QEMU.

A variant is a list of traits joined by dashes, such as "O2-fp" or "Os-nofp-clang-lld".
"""

TRIPLES = {
    "i686": "i686-linux-gnu",
    "x86_64": "x86_64-linux-gnu",
    "armv7": "arm-linux-gnueabihf",
    "aarch64": "aarch64-linux-gnu",
}

ARCHITECTURES = list(TRIPLES)

# A trait's flags, for every architecture or by architecture. "*" stands for those not named, and
# without it the trait exists only on the named ones.
_TRAITS = {
    "O0": "-O0",
    "O2": "-O2",
    "O3": "-O3",
    "Os": "-Os",
    # The kernel can follow only this kind of frame on 32-bit Arm.
    "fp": {"armv7": "-fno-omit-frame-pointer -marm -mapcs-frame", "*": "-fno-omit-frame-pointer"},
    "nofp": "-fomit-frame-pointer",
    "clang": "",
    # A cross compiler does not look for these on PATH.
    "lld": "-fuse-ld=lld -B/usr/lib/llvm-14/bin",
    "mold": "-B/usr/libexec/mold",
    "static": "-static",
    "nopie": "-fno-pie -no-pie",
    "arm": {"armv7": "-marm"},
    "pac": {"aarch64": "-mbranch-protection=pac-ret"},
    "pacleaf": {"aarch64": "-mbranch-protection=pac-ret+leaf+b-key+bti -march=armv8.5-a"},
    "nodebug": "-g0",
    "debugframe": "-fno-asynchronous-unwind-tables -fno-unwind-tables",
    "gz": "-gz",
    "notables": "-g0 -fno-asynchronous-unwind-tables -fno-unwind-tables",
}

def _flags_of_trait(trait, arch):
    if trait not in _TRAITS:
        fail("no trait '{}'; use some of {}".format(trait, ", ".join(_TRAITS)))
    flags = _TRAITS[trait]
    return flags if type(flags) == "string" else flags.get(arch, flags.get("*"))

def has_variant(arch, variant):
    """Whether the architecture has every trait of the variant."""
    traits = variant.split("-")
    needs_apcs_from_clang = arch == "armv7" and "clang" in traits and "fp" in traits
    return not needs_apcs_from_clang and None not in [_flags_of_trait(trait, arch) for trait in traits]

def guest_program(name, src, arch, variant = "O2-nofp", hdrs = [], copts = [], **attributes):
    """Builds the program NAME, and NAME.o, whose symbols tell the source's code from the libraries'.

    Args:
      name: The output file, which is also its label.
      src: One C or C++ file.
      arch: One of ARCHITECTURES.
      variant: Traits joined by dashes.
      hdrs: The project's headers that it includes.
      copts: More flags, for compiling and linking.
      **attributes: For the rule that builds it.

    Returns:
      The files that it makes.
    """
    traits = variant.split("-")
    is_cxx = src.endswith(".cc")
    if "clang" in traits:
        compiler = "{} --target={} -Wno-unused-command-line-argument".format("clang++" if is_cxx else "clang", TRIPLES[arch])
    else:
        compiler = "{}-{}".format(TRIPLES[arch], "g++" if is_cxx else "gcc")
    command = " ".join(
        [compiler, "-Wall -Wextra -Werror -I. -pthread -g -fasynchronous-unwind-tables -fdebug-prefix-map=$$PWD=."] +
        [_flags_of_trait(trait, arch) for trait in traits] + copts,
    )
    native.genrule(
        name = name + "_build",
        srcs = [src] + hdrs,
        outs = [name, name + ".o"],
        cmd = "{0} -c $(location {1}) -o $(location {2}.o) && {0} $(location {2}.o) -o $(location {2})".format(command, src, name),
        **attributes
    )
    return [name, name + ".o"]
