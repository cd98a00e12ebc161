"""Forwards to the native Python rules, which Bazel's own tools load from this repository."""

# buildifier: disable=native-py
def py_binary(**attributes):
    native.py_binary(**attributes)

# buildifier: disable=native-py
def py_library(**attributes):
    native.py_library(**attributes)

# buildifier: disable=native-py
def py_test(**attributes):
    native.py_test(**attributes)
