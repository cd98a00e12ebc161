#!/bin/sh
PATH=${RUNFILES_DIR:-$0.runfiles}/truestack_sanitizers/path:$PATH exec "$@"
