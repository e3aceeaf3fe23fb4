version: "2"

run:
  build-tags: [engines]

linters:
  enable: [bodyclose, copyloopvar, depguard, errorlint, gocritic, misspell, nilnesserr, nolintlint, revive, unconvert, unparam, usestdlibvars]
  exclusions:
    presets: [std-error-handling]
  settings:
    # The directions of docs/architecture.md. Any package may use the pure ones.
    depguard:
      rules:
        pure:
          list-mode: lax
          files: ["**/internal/{words,cycle,job,task,stage,forecast}/*.go"]
          allow: [taierd/internal/forecast, taierd/internal/words, taierd/internal/cycle, taierd/internal/job, taierd/internal/task]
          deny:
            - {pkg: taierd/, desc: pure code uses only pure code}
            - {pkg: github.com/jackc, desc: pure code has no database}
        over-the-pure:
          list-mode: lax
          files: ["**/internal/{engine,postgres,cluster,secret,console,clock,disk,account}/*.go", "!$test"]
          allow: [taierd/internal/words, taierd/internal/cycle, taierd/internal/job, taierd/internal/task, taierd/internal/host/disk, taierd/internal/host/account]
          deny: [{pkg: taierd/internal/, desc: it uses only the pure packages}]
        store:
          list-mode: lax
          files: ["**/internal/store/*.go", "!$test"]
          allow: [taierd/internal/words, taierd/internal/cycle, taierd/internal/job, taierd/internal/task, taierd/internal/stage, taierd/internal/forecast, taierd/internal/host/clock]
          deny: [{pkg: taierd/internal/, desc: it uses only the pure packages}]
        running:
          list-mode: lax
          files: ["**/internal/{executor,runner}/*.go", "!$test"]
          allow: [taierd/internal/host/account, taierd/internal/words, taierd/internal/host/clock, taierd/internal/cycle, taierd/internal/job, taierd/internal/task, taierd/internal/stage, taierd/internal/runner, taierd/internal/engine, taierd/internal/secret]
          deny: [{pkg: taierd/internal/, desc: what runs a body knows nothing of the store}]
        over-the-store:
          list-mode: lax
          files: ["**/internal/{builder,alert,metrics,api}/*.go", "!$test"]
          allow: [taierd/internal/alert, taierd/internal/host/clock, taierd/internal/forecast, taierd/internal/words, taierd/internal/cycle, taierd/internal/job, taierd/internal/task, taierd/internal/stage, taierd/internal/store, taierd/internal/secret]
          deny: [{pkg: taierd/internal/, desc: it uses only the store}]
        compat:
          list-mode: lax
          files: ["!**/internal/{compat,cli,daemon}/**", "!$test"]
          deny: [{pkg: taierd/internal/importer, desc: the core knows nothing of other schedulers}]
        trigger:
          list-mode: lax
          files: ["**/internal/trigger/*.go", "!$test"]
          allow: [taierd/internal/words, taierd/internal/cycle, taierd/internal/store, taierd/internal/builder]
          deny: [{pkg: taierd/internal/, desc: it uses only the builder and the store}]
        dealer:
          list-mode: lax
          files: ["**/internal/dealer/*.go", "!$test"]
          allow: [taierd/internal/words, taierd/internal/job, taierd/internal/task, taierd/internal/store, taierd/internal/stage, taierd/internal/executor, taierd/internal/host/disk, taierd/internal/engine, taierd/internal/runner, taierd/internal/secret]
          deny: [{pkg: taierd/internal/, desc: it uses only the store and what runs bodies}]
        sql:
          list-mode: lax
          files: ["!**/internal/{store,engine,postgres,pgtest}/*.go", "!**/bench/*.go", "!$test"]
          deny: [{pkg: github.com/jackc, desc: the scheduler's SQL is in the store}]

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
