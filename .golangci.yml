version: "2"
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, gocritic, misspell, nilerr, nolintlint, revive, unconvert, unparam, usestdlibvars]
  settings:
    errcheck:
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
        # These return their receiver, for chaining.
        - (*github.com/culvert-sync/culvert/internal/diag.Error).At
        - (*github.com/culvert-sync/culvert/internal/diag.Error).Fix
        - (*github.com/culvert-sync/culvert/internal/diag.Error).Suggest
    misspell:
      ignore-rules: [cancelled, cancelling]
    revive:
      enable-default-rules: true
      rules:
        - name: unused-parameter
          disabled: true
    # Imports go one way; docs/architecture.md draws the layers.
    depguard:
      rules:
        table-and-diag-know-nothing:
          files: ["**/internal/table/*.go", "**/internal/diag/*.go", "!$test"]
          deny:
            - pkg: github.com/culvert-sync/culvert
        formats-know-no-connector:
          files: ["**/internal/format/**", "!$test"]
          deny:
            - pkg: github.com/culvert-sync/culvert/internal/connector
        plugins-know-no-engine:
          files: ["**/internal/connectors/**", "**/internal/connector/*.go", "**/internal/format/**", "**/internal/transform/**", "!$test"]
          deny:
            - pkg: github.com/culvert-sync/culvert/internal/engine
            - pkg: github.com/culvert-sync/culvert/internal/ledger
            - pkg: github.com/culvert-sync/culvert/internal/job
            - pkg: github.com/culvert-sync/culvert/internal/cli
        engine-knows-no-connector:
          files: ["**/internal/engine/**", "**/internal/ledger/**", "**/internal/job/**", "**/internal/cli/**", "!$test"]
          deny:
            - pkg: github.com/culvert-sync/culvert/internal/connectors
            - pkg: github.com/culvert-sync/culvert/internal/transform
        agent-stays-small:
          files: ["**/internal/edge/**", "**/internal/javaregex/**", "**/cmd/culvert-agent/**", "!$test"]
          deny:
            - pkg: github.com/apache/arrow-go
            - pkg: github.com/culvert-sync/culvert/internal/table
            - pkg: github.com/culvert-sync/culvert/internal/option
            - pkg: github.com/culvert-sync/culvert/internal/connector
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
