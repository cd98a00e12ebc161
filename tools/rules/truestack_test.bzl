"""Tests, for other workspaces, of the stacks and tables of their own programs. See docs/ci.md."""

# Under `bazel run`, truestack would leave the runfiles for the user's directory.
_SCRIPT = """#!/bin/sh
unset BUILD_WORKING_DIRECTORY
export RUNFILES_DIR="${{PWD%/*}}"
exec {truestack} {flags} {outputs} -- {binary} "$@"
"""

_TEST_OUTPUTS = " ".join([
    '${XML_OUTPUT_FILE:+--junit "$XML_OUTPUT_FILE"}',
    '${TEST_UNDECLARED_OUTPUTS_DIR:+--html "$TEST_UNDECLARED_OUTPUTS_DIR/report.html"}',
])

# What truestack's own .bazelrc sets, which another workspace does not read.
_OPTIONS = {
    "//command_line_option:compilation_mode": "opt",
    "//command_line_option:copt": [],
    "//command_line_option:cxxopt": ["-std=c++20"],
    "//command_line_option:dynamic_mode": "off",
    "//command_line_option:force_pic": True,
    "//command_line_option:linkopt": [],
    "//command_line_option:platforms": [str(Label("//tools/toolchain/platforms:host"))],
}

def _for_this_host_impl(_settings, _attributes):
    return _OPTIONS

_for_this_host = transition(implementation = _for_this_host_impl, inputs = [], outputs = list(_OPTIONS))

def _quote(word):
    return "'{}'".format(word.replace("'", "'\\''"))

def _check_impl(ctx):
    flags = [ctx.expand_location(flag, ctx.attr.data) for flag in ctx.attr.flags]
    if ctx.file.baseline:
        flags += ["--baseline", ctx.file.baseline.short_path]
    outputs = _TEST_OUTPUTS
    if ctx.attr.writes:
        outputs = '--write-baseline "$BUILD_WORKSPACE_DIRECTORY"/' + _quote(ctx.attr.writes)

    script = ctx.actions.declare_file(ctx.label.name + ".sh")
    ctx.actions.write(script, is_executable = True, content = _SCRIPT.format(
        truestack = _quote("./" + ctx.executable._truestack.short_path),
        flags = " ".join([_quote(flag) for flag in flags]),
        outputs = outputs,
        binary = _quote("./" + ctx.executable.binary.short_path),
    ))
    files = [ctx.executable._truestack, ctx.executable.binary] + ctx.files.data + ctx.files.baseline
    runfiles = ctx.runfiles(files).merge_all(
        [target[DefaultInfo].default_runfiles for target in [ctx.attr.binary] + ctx.attr.data + ctx.attr._truestack],
    )
    return [DefaultInfo(executable = script, runfiles = runfiles)]

_ATTRIBUTES = {
    "baseline": attr.label(allow_single_file = True),
    "binary": attr.label(allow_files = True, executable = True, cfg = "target", mandatory = True),
    "data": attr.label_list(allow_files = True),
    "flags": attr.string_list(),
    "writes": attr.string(),
    "_truestack": attr.label(
        default = ":truestack",
        allow_files = True,
        executable = True,
        cfg = _for_this_host,
    ),
}

_truestack_test = rule(implementation = _check_impl, attrs = _ATTRIBUTES, test = True)
_truestack_update = rule(implementation = _check_impl, attrs = _ATTRIBUTES, executable = True)

def _declare(name, baseline, common, attributes):
    _truestack_test(name = name, baseline = baseline, **(common | attributes))
    if baseline:
        label = native.package_relative_label(baseline)
        _truestack_update(
            name = name + ".update",
            writes = "./{}/{}".format(label.package, label.name),
            testonly = True,
            tags = ["manual"],
            **common
        )

def truestack_test(
        name,
        binary,
        args = [],
        data = [],
        call_graph = None,
        user_regs = None,
        unwinders = ["engine"],
        baseline = None,
        flags = [],
        **attributes):
    """Runs `truestack check` on a program. With a baseline, `bazel run NAME.update` writes it.

    Args:
      name: The test.
      binary: An executable target or an ELF file, of any architecture that truestack has.
      args: The program's arguments.
      data: Files that the program, `unwinders` or `flags` need.
      call_graph: As --call-graph takes it, such as "dwarf,16384" or "fp".
      user_regs: A list of registers to record.
      unwinders: What to grade.
      baseline: A source file. The test then fails only on a change for the worse.
      flags: More flags for `truestack check`. Here and in `unwinders`, $(rootpath) is expanded.
      **attributes: Those that every test has.
    """
    if not baseline and "engine" not in unwinders:
        fail("{}: only the engine can fail a test that has no baseline".format(name))
    names = [one.replace(",", "\\,") if ":" in one else one for one in unwinders]
    flags = ["check", "--seed", "1", "--unwinder", ",".join(names)] + flags
    if call_graph:
        flags = flags + ["--call-graph", call_graph]
    if user_regs != None:
        flags = flags + ["--user-regs", ",".join(user_regs) or "none"]
    _declare(name, baseline, dict(binary = binary, args = args, data = data, flags = flags), attributes)

def truestack_audit_test(name, binary, args = [], data = [], modules = [], static = False, baseline = None, flags = [], **attributes):
    """Runs `truestack audit` on a program. With a baseline, `bazel run NAME.update` writes it.

    Args:
      name: The test.
      binary: An executable target, such as a cc_test, or an ELF file.
      args: The program's arguments.
      data: Files that the program or `flags` need. With its sources here, findings quote them.
      modules: Patterns for --module. By default, the program and the libraries that Bazel built.
      static: Whether to run nothing. `binary` may then be a shared library.
      baseline: A source file with the findings that are accepted.
      flags: More flags for `truestack audit`, in which $(rootpath) is expanded.
      **attributes: Those that every test has.
    """
    flags = ["audit"] + (["--static"] if static else ["--seed", "1"]) + ["--module=" + one for one in modules] + flags
    _declare(name, baseline, dict(binary = binary, args = args, data = data, flags = flags), attributes)
