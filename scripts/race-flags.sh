#!/bin/sh
# Prints the GOFLAGS with which the tests are built. The race detector watches this project's code and most of the
# standard library, but not the dependencies, which saves a third of the time. To watch everything, run `go test -race`.
set -eu

# Debug information and the checks of unsafe pointers would add minutes. Only dependencies use unsafe pointers.
watched='-dwarf=false -d=checkptr=0'
# With intrinsics off, the detector still sees a package's atomic operations, so it reports no false races.
unwatched="$watched -race=false -d=ssa/intrinsics/off"

# The last pattern that matches a package decides. Dependencies are not inlined, because parts of crypto that they
# would inline need intrinsics.
printf -- "-race '-gcflags=all=%s -l'" "$unwatched"
printf " '-gcflags=%s=$watched'" std github.com/boardlog/boardlog/...
printf " '-gcflags=%s=$unwatched'" encoding/... compress/... regexp/... unicode/...
