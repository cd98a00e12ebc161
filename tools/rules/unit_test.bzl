"""The test that sits beside a library."""

def unit_test(name, deps = [], size = "small", src = None, **attributes):
    """A GoogleTest binary built from `src`, which by default is NAME.cc."""
    native.cc_test(
        name = name,
        srcs = [src or name + ".cc"],
        size = size,
        # Tests spend their time in the libraries, so optimizing them only slows the build.
        copts = ["-O0", "-U_FORTIFY_SOURCE"],
        deps = deps + ["//tools/libraries:gtest"],
        **attributes
    )
