// migrations-free/releases.sh adds this file to cmd/boardlog, so that no other package is compiled again.
package main

import _ "github.com/boardlog/boardlog/e2e/release/testdata/future/level"
