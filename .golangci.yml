version: "2"

run:
  # CI runs the linter at low priority beside the tests, so it can take as long as they do.
  timeout: 25m
  build-tags: [cluster, oidc, release, root]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gci, gofumpt]
  settings:
    gci:
      sections: [standard, default, prefix(github.com/boardlog/boardlog)]

linters:
  default: standard
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - fatcontext
    - gocheckcompilerdirectives
    - gocritic
    - gomoddirectives
    - intrange
    - makezero
    - misspell
    - nilnesserr
    - noctx
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
    - wastedassign

  exclusions:
    presets: [std-error-handling]
    rules:
      - path: _test\.go
        linters: [bodyclose, noctx]
      - path: bench/go\.mod
        linters: [gomoddirectives]
        text: local replacement

  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: context-as-argument
          arguments: [{ allowTypesBefore: "*testing.T,*testing.B,testing.TB" }]
        - name: context-keys-type
        - name: dot-imports
        - name: error-naming
        - name: error-return
        - name: exported
          arguments: [disableStutteringCheck, disableChecksOnMethods]
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: superfluous-else
        - name: unreachable-code
        - name: var-declaration

    # Imports point one way: cmd, services, projections, internal, api.
    # Tests, and the packages that exist only for tests, may import upward.
    depguard:
      rules:
        services:
          files: ["${base-path}/services/**", "!$test"]
          deny:
            - { pkg: github.com/boardlog/boardlog/cmd, desc: imports point from cmd to services }
        projections:
          files: ["${base-path}/projections/**", "!$test"]
          deny:
            - { pkg: github.com/boardlog/boardlog/cmd, desc: imports point from cmd to projections }
            - { pkg: github.com/boardlog/boardlog/services, desc: imports point from services to projections }
        internal:
          files: ["${base-path}/internal/**", "!${base-path}/internal/testenv/**", "!$test"]
          deny:
            - { pkg: github.com/boardlog/boardlog/cmd, desc: imports point from cmd to internal }
            - { pkg: github.com/boardlog/boardlog/services, desc: imports point from services to internal }
            - { pkg: github.com/boardlog/boardlog/projections, desc: imports point from projections to internal }
        api:
          files: ["${base-path}/api/**", "!$test"]
          list-mode: lax
          allow: [github.com/boardlog/boardlog/api]
          deny:
            - { pkg: github.com/boardlog/boardlog, desc: api imports nothing else of the project }
        client:
          files: ["${base-path}/client/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/boardlog/boardlog/api
            - github.com/boardlog/boardlog/client
            - github.com/boardlog/boardlog/internal/domain/appdata
            - github.com/boardlog/boardlog/internal/domain/board$
            - github.com/boardlog/boardlog/internal/domain/schema
            - github.com/boardlog/boardlog/internal/system/broadcast
            - github.com/boardlog/boardlog/internal/system/wholefile
          deny:
            - { pkg: github.com/boardlog/boardlog, desc: the SDK imports no part of the server }
            - { pkg: github.com/nats-io, desc: the SDK never pulls in NATS }
            - { pkg: go.mongodb.org, desc: the SDK never pulls in MongoDB }
        domain-model-is-pure:
          files: ["${base-path}/internal/domain/board/*.go", "${base-path}/internal/domain/schema/*.go", "!$test"]
          deny:
            - { pkg: os, desc: the domain model does no I/O }
            - { pkg: net/http, desc: the domain model does no I/O }
            - { pkg: github.com/nats-io, desc: the domain model does no I/O }
            - { pkg: go.mongodb.org, desc: the domain model does no I/O }
            - { pkg: math/rand, desc: the domain model is deterministic }
            - { pkg: crypto/rand, desc: the domain model is deterministic }
        test-code-stays-in-tests:
          files: ["!$test", "!${base-path}/internal/testenv/**", "!**/*test/*.go"]
          deny:
            - { pkg: github.com/boardlog/boardlog/internal/testenv, desc: only tests may use it }
