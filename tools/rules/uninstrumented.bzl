"""Builds files without sanitizers, whatever the configuration.

A sanitizer's runtime must be in a process from its start, so QEMU could not load such a plugin. And
a peer's faults are for the score to show.
"""

_OPTIONS = ["//command_line_option:copt", "//command_line_option:linkopt"]

# With no sanitizer it changes nothing, so the libraries are still built only once.
def _drop_sanitizers_impl(settings, _attributes):
    return {
        option: [flag for flag in settings[option] if not flag.startswith("-fsanitize")]
        for option in _OPTIONS
    }

_drop_sanitizers = transition(implementation = _drop_sanitizers_impl, inputs = _OPTIONS, outputs = _OPTIONS)

def _uninstrumented_impl(ctx):
    return [DefaultInfo(files = depset(ctx.files.files), runfiles = ctx.runfiles(ctx.files.files))]

uninstrumented = rule(
    implementation = _uninstrumented_impl,
    attrs = {"files": attr.label_list(allow_files = True, cfg = _drop_sanitizers)},
)
