version: v2
inputs:
  - directory: api
  - directory: internal/stored/proto
plugins:
  - local: .tools/bin/protoc-gen-go
    out: .
    opt: module=github.com/boardlog/boardlog
  - local: .tools/bin/protoc-gen-connect-go
    out: .
    opt: module=github.com/boardlog/boardlog
  - local: [go, run, ./tools/protoc-gen-boardlog]
    out: .
    opt: module=github.com/boardlog/boardlog
    strategy: all
  - local: [go, run, ./tools/protoc-gen-manual]
    out: .
    strategy: all
