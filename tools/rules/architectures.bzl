"""The one list of architectures. docs/adding-an-architecture.md says what else each needs."""

def _architecture(triple, port, qemu, folder, traits = {}, lacks = [], default_fixtures = None):
    """How to build for one architecture.

    Args:
      triple: The prefix of Debian's cross compiler.
      port: Debian's name for it, as in the package libc6-PORT-cross.
      qemu: The program that runs it.
      folder: Its folder under unwind/arch.
      traits: The flags of traits that only it has, or that it spells otherwise.
      lacks: Traits, or several joined by dashes, that it cannot be built or tested with.
      default_fixtures: Its builds in the default matrix, as FIXTURE.VARIANT. None stands for each
        fixture's own `variants`, and for all of the slower tests.

    Returns:
      A struct of the same.
    """
    return struct(
        triple = triple,
        port = port,
        qemu = qemu,
        folder = folder,
        traits = traits,
        lacks = lacks,
        default_fixtures = default_fixtures,
    )

# Reports list them in this order.
BY_NAME = {
    "i686": _architecture("i686-linux-gnu", port = "i386", qemu = "qemu-i386", folder = "x86"),
    "x86_64": _architecture("x86_64-linux-gnu", port = "amd64", qemu = "qemu-x86_64", folder = "x86"),
    "armv7": _architecture(
        "arm-linux-gnueabihf",
        port = "armhf",
        qemu = "qemu-arm",
        folder = "arm",
        traits = {
            "arm": "-marm",
            # The kernel can follow only this kind of frame.
            "fp": "-fno-omit-frame-pointer -marm -mapcs-frame",
        },
        lacks = ["clang-fp"],
    ),
    "aarch64": _architecture(
        "aarch64-linux-gnu",
        port = "arm64",
        qemu = "qemu-aarch64",
        folder = "aarch64",
        traits = {
            "pac": "-mbranch-protection=pac-ret",
            "pacleaf": "-mbranch-protection=pac-ret+leaf+b-key+bti -march=armv8.5-a",
        },
    ),
    "s390x": _architecture(
        "s390x-linux-gnu",
        port = "s390x",
        qemu = "qemu-s390x",
        folder = "s390x",
        lacks = ["lld"],  # Version 14 has no such target.
        default_fixtures = ["callback.O2-nofp-notables", "exceptions.O2-nofp", "leaf.O2-fp", "odd_frames.O2-nofp", "signals.O2-nofp", "threads.O2-nofp"],
    ),
    "riscv64": _architecture(
        "riscv64-linux-gnu",
        port = "riscv64",
        qemu = "qemu-riscv64",
        folder = "riscv64",
        lacks = ["lld"],  # Version 14 cannot link Debian's start files.
        default_fixtures = ["callback.O2-nofp-notables", "leaf.O2-fp", "plt.O2-fp", "prologue.O2-fp", "signals.O2-nofp", "threads.O2-nofp"],
    ),
    "ppc64le": _architecture(
        "powerpc64le-linux-gnu",
        port = "ppc64el",
        qemu = "qemu-ppc64le",
        folder = "ppc64le",
        lacks = ["Os-mold"],  # Version 1.10 has no _savegpr0_N.
        default_fixtures = ["callback.O2-nofp-notables", "leaf.O2-fp", "plt.O2-fp", "prologue.Os-nofp-clang-lld", "signals.O2-nofp", "threads.O2-nofp"],
    ),
}

ARCHITECTURES = list(BY_NAME)

FULLY_TESTED = [name for name, arch in BY_NAME.items() if arch.default_fixtures == None]
