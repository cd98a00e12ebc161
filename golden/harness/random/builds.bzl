"""Lists the ways to build a random program, with the commands that guest_program would use."""

load("//tools/rules:architectures.bzl", "BY_NAME", "FULLY_TESTED")
load("//tools/rules:guest_program.bzl", "compiler_command", "has_variant")

# A variant has one choice from each row.
_CHOICES = [
    ["O0", "O2", "O3", "Os"],
    ["fp", "nofp"],
    ["", "clang"],
    ["", "lld", "mold"],
    ["", "static"],
    ["", "arm", "pac", "pacleaf"],
    ["", "notables"],
]

def _variants():
    variants = [[]]
    for row in _CHOICES:
        variants = [traits + ([trait] if trait else []) for traits in variants for trait in row]
    return ["-".join(traits) for traits in variants]

def _write_lines_impl(ctx):
    ctx.actions.write(ctx.outputs.out, "\n".join(ctx.attr.lines))

_write_lines = rule(
    implementation = _write_lines_impl,
    attrs = {"lines": attr.string_list(), "out": attr.output()},
)

def build_table(name, out):
    """Writes a line "ARCH VARIANT STRIP COMPILER FLAG..." for each build."""
    _write_lines(
        name = name,
        out = out,
        lines = [
            " ".join([arch, variant, BY_NAME[arch].triple + "-strip", compiler_command(arch, variant)])
            for arch in FULLY_TESTED
            for variant in _variants()
            if has_variant(arch, variant)
        ],
    )
