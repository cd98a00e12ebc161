"""The fuzzer that sits beside a parser. tools/fuzz/run runs it."""

def fuzzer(name, deps, longest_input):
    """A libFuzzer program built from NAME.cc. Without --config=fuzz, it is compiled but not linked.

    Args:
      name: The stem of its source, and the directory of its seeds.
      deps: The libraries that it calls.
      longest_input: In bytes.
    """
    native.cc_library(
        name = name + "_code",
        testonly = True,
        srcs = [name + ".cc"],
        copts = select({"//tools/fuzz:enabled": [], "//conditions:default": ["-O0", "-U_FORTIFY_SOURCE"]}),
        deps = deps + ["//tools/fuzz:target"],
        alwayslink = True,
    )
    native.cc_binary(
        name = name,
        testonly = True,
        args = ["-max_len={}".format(longest_input)],
        linkopts = ["-fsanitize=fuzzer"],
        target_compatible_with = select({"//tools/fuzz:enabled": [], "//conditions:default": ["//tools/fuzz:needs_config_fuzz"]}),
        deps = [name + "_code"],
    )
