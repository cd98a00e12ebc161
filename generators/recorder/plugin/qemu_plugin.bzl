"""Links the plugin."""

def qemu_plugin(name, deps = [], **attributes):
    """The plugin as a shared library. One of `deps` may give it an inspector."""
    exports = Label(":exports.lds")
    native.cc_binary(
        name = name,
        linkopts = [
            "-Wl,--version-script=$(location {})".format(exports),
            # Drops the code that needs Abseil, which is never called here.
            "-Wl,--gc-sections",
            # QEMU should load no library that the plugin does not call.
            "-Wl,--as-needed",
        ],
        linkshared = True,
        deps = deps + [exports, Label(":plugin"), Label("//tools/libraries:dynamic")],
        **attributes
    )
