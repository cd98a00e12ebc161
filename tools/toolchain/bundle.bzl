"""Lays out what is installed beside truestack. generators/recorder/guest/bundle.h reads this layout."""

load("//tools/rules:architectures.bzl", "BY_NAME")

BundleInfo = provider(
    "What goes in lib/truestack.",
    fields = {"files": "A dict of files, by their paths there."},
)

_IN_RUNFILES = "truestack_bundle/"

def _sysroot(name, files):
    layout = {}
    multiarch = BY_NAME[name].triple.replace("i686", "i386")
    for file in files:
        # A loader looks in the multiarch folder first, so it never gets to the host's libraries.
        folders = ["lib", "lib64"] if file.basename.startswith("ld") else ["lib/" + multiarch]
        layout.update({"sysroots/{}/{}/{}".format(name, folder, file.basename): file for folder in folders})
    return layout

def _bundle_impl(ctx):
    layout = {"qemu/" + file.basename.removesuffix(".elf"): file for file in ctx.files.qemu}
    for file in ctx.files.libraries:
        layout["host/" + ("ld.so" if file.basename.startswith("ld-") else file.basename)] = file
    layout["host/packages.txt"] = [file for file in ctx.files.host_licenses if file.basename == "packages.txt"][0]

    # Without a cache of its own, a sysroot's loader would read the host's.
    no_cache = ctx.actions.declare_file(ctx.label.name + ".ld.so.cache")
    ctx.actions.write(no_cache, "")
    for files, name in ctx.attr.sysroots.items():
        layout.update(_sysroot(name, files.files.to_list()))
        layout["sysroots/{}/etc/ld.so.cache".format(name)] = no_cache
    runfiles = ctx.runfiles(root_symlinks = {_IN_RUNFILES + path: file for path, file in layout.items()})

    for file in ctx.files.host_licenses + ctx.files.other_licenses:
        if file.basename == "packages.txt":
            name = file.owner.workspace_name.split("_")[1] + "-packages.txt"
        elif file.basename == "copyright":
            name = file.dirname.split("/")[-1] + ".txt"
        else:
            name = "common-licenses/" + file.basename
        layout["licenses/" + name] = file
    return [DefaultInfo(runfiles = runfiles), BundleInfo(files = layout)]

_bundle = rule(
    implementation = _bundle_impl,
    attrs = {
        "host_licenses": attr.label(),
        "libraries": attr.label(),
        "other_licenses": attr.label_list(),
        "qemu": attr.label(),
        "sysroots": attr.label_keyed_string_dict(),
    },
)

def bundle(name, host = None, **attributes):
    """QEMU and its libraries for `host`, or for this machine, with a sysroot for each architecture."""
    suffix = "_" + host if host else ""
    emulator = "@truestack_emulator{}//:".format(suffix)
    _bundle(
        name = name,
        qemu = emulator + "qemu",
        libraries = emulator + "libraries",
        host_licenses = emulator + "licenses",
        other_licenses = ["@truestack_libraries{}//:licenses".format(suffix), "@truestack_sysroots//:licenses"],
        sysroots = {"@truestack_sysroots//:" + arch: arch for arch in BY_NAME},
        **attributes
    )

def _installed_program_impl(ctx):
    link = ctx.actions.declare_file(ctx.label.name)
    ctx.actions.symlink(output = link, target_file = ctx.file.program, is_executable = True)
    layout = {_IN_RUNFILES + file.path.split("/bundle/", 1)[1]: file for file in ctx.files.bundle}
    return [DefaultInfo(executable = link, runfiles = ctx.runfiles(root_symlinks = layout))]

installed_program = rule(
    doc = "An installed truestack, with the files of the folder `bundle` where it finds them.",
    implementation = _installed_program_impl,
    attrs = {"bundle": attr.label_list(allow_files = True), "program": attr.label(allow_single_file = True)},
    executable = True,
)
