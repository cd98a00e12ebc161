"""Lists the ways to build a random program, with the commands that guest_program would use."""

load("//tools/rules:architectures.bzl", "BY_NAME")
load("//tools/rules:guest_program.bzl", "compiler_command", "has_variant")

def _variants(choices):
    variants = [[]]
    for row in choices:
        variants = [traits + ([trait] if trait else []) for traits in variants for trait in row]
    return ["-".join(traits) for traits in variants]

def _write_lines_impl(ctx):
    ctx.actions.write(ctx.outputs.out, "\n".join(ctx.attr.lines))

_write_lines = rule(
    implementation = _write_lines_impl,
    attrs = {"lines": attr.string_list(), "out": attr.output()},
)

def build_table(name, out, archs, choices):
    """Writes a line "ARCH VARIANT PREFIX COMPILER FLAG..." for each build.

    Args:
      name: The rule.
      out: The file.
      archs: The architectures. PREFIX starts the names of one's binutils.
      choices: Rows of traits. A variant has one from each row, and "" is none.
    """
    _write_lines(
        name = name,
        out = out,
        lines = [
            " ".join([arch, variant, BY_NAME[arch].triple + "-", compiler_command(arch, variant)])
            for arch in archs
            for variant in _variants(choices)
            if has_variant(arch, variant)
        ],
    )
