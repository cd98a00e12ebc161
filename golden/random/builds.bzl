"""Lists the ways to build a random program, with the commands that guest_program would use."""

load("//tools/rules:guest_program.bzl", "TRIPLES", "guest_program", "has_variant")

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

# guest_program keeps its flags to itself, so this declares a build that never runs, and reads it.
def _compiler_command(arch, variant):
    name = "model.{}.{}".format(arch, variant)
    guest_program(name = name, src = "model.c", arch = arch, variant = variant, tags = ["manual"])
    words = native.existing_rule(name + "_build")["cmd"].partition(" -c ")[0].split(" ")
    return [word for word in words if word and "$" not in word]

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
            " ".join([arch, variant, triple + "-strip"] + _compiler_command(arch, variant))
            for arch, triple in TRIPLES.items()
            for variant in _variants()
            if has_variant(arch, variant)
        ],
    )
