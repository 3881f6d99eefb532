version: "2"
linters:
  default: standard
  enable: [bodyclose, copyloopvar, errorlint, gocritic, intrange, misspell, nilnesserr, nolintlint, revive, unconvert, unparam, wastedassign]
  settings:
    misspell:
      ignore-rules: [spelt]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/roster/roster]
