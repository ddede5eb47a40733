version: "2"
run:
  build-tags: [e2e]
  allow-parallel-runners: true
linters:
  default: standard
  enable: [bodyclose, errorlint, gosec, misspell, nilerr, unconvert, usestdlibvars]
  settings:
    gosec:
      # The CLI reads the files and runs the programs that its user names.
      excludes: [G204, G304, G702, G703]
  exclusions:
    presets: [std-error-handling]
    rules:
      # Tests hold made-up secrets and seeded randomness.
      - path: (_test\.go|^test/)
        linters: [gosec]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/chokepoint-operator/chokepoint]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
