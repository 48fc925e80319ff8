version: v2
modules:
  - path: api
  - path: internal/stored/proto
  # Written by `make generate` from the protovalidate version that go.mod names.
  - path: .tools/proto
lint:
  use:
    - STANDARD
    - COMMENTS
  ignore:
    - .tools/proto
breaking:
  use:
    - FILE
  ignore:
    - .tools/proto
