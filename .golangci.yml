version: "2"

run:
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - bidichk
    - copyloopvar
    - durationcheck
    - errorlint
    - gocritic
    - misspell
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
  settings:
    errcheck:
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    errorlint:
      # "%w: %v" is how an error keeps a second cause out of errors.Is.
      errorf: false
    gocritic:
      disabled-checks:
        - ifElseChain
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      - common-false-positives
    rules:
      - linters: [errcheck]
        source: 'defer .*\.(Close|Rollback)\('
      - linters: [errcheck]
        path: _test\.go
        text: '\.(Close|Rollback)` is not checked'
      # Examples end with log.Fatal, and test helpers take t before ctx.
      - path: (_test\.go|^examples/)
        text: 'exitAfterDefer|context-as-argument|unused-parameter|empty-block'

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
