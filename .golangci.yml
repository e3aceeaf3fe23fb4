version: "2"

run:
  build-tags: [engines]

linters:
  enable: [bodyclose, copyloopvar, depguard, errorlint, gocritic, misspell, nilnesserr, nolintlint, revive, unconvert, unparam, usestdlibvars]
  exclusions:
    presets: [std-error-handling]
  settings:
    # The arrows of docs/architecture.md. The first rule keeps the pure packages pure, and any package may use those.
    # Each of the others names some packages, and after "!" the only ones that may import them.
    depguard:
      rules:
        pure:
          list-mode: lax
          files:
            - "**/internal/{words,refusal,cycle,job,task,task/dateexpr,task/shellcode,stage,wait,forecast}/*.go"
            - "**/internal/{plan,explain,taskgraph,terminal,access,apitypes,alert/policy}/*.go"
            - "!$test"
          allow:
            - taierd/internal/words
            - taierd/internal/refusal
            - taierd/internal/cycle
            - taierd/internal/job
            - taierd/internal/task$
            - taierd/internal/task/dateexpr
            - taierd/internal/task/shellcode
            - taierd/internal/stage
            - taierd/internal/wait
            - taierd/internal/forecast
            - taierd/internal/plan
            - taierd/internal/explain
            - taierd/internal/access
            - taierd/internal/apitypes
            - taierd/internal/alert/policy
            - taierd/internal/terminal
          deny:
            - {pkg: taierd/, desc: pure code uses only pure code}
            - {pkg: os, desc: pure code reads no files}
            - {pkg: database/sql, desc: pure code has no database}
        sql:
          list-mode: lax
          files: ["!**/internal/{store,connection,body/sql,postgres,importer,testkit/pgtest}/*.go", "!$test", "!**/bench/*.go"]
          deny:
            - {pkg: github.com/jackc, desc: the scheduler's SQL is in the store}
        store:
          list-mode: lax
          files: ["!**/internal/{ops,reader,auth,trigger,builder,dealer,sensor,alert,metrics,api,taierapi,daemon}/*.go", "!$test"]
          deny:
            - {pkg: taierd/internal/store, desc: commands and bodies know nothing of the store}
        reader:
          list-mode: lax
          files: ["!**/internal/{ops,alert,metrics,api,taierapi,daemon}/*.go", "!$test"]
          deny:
            - {pkg: taierd/internal/reader, desc: it lies over the store}
        ops:
          list-mode: lax
          files: ["!**/internal/{trigger,api,taierapi,daemon}/*.go", "!$test"]
          deny:
            - {pkg: taierd/internal/ops, desc: only the routes and the trigger ask for actions}
        auth:
          list-mode: lax
          files: ["!**/internal/{auth,api,taierapi,daemon}/*.go", "!$test"]
          deny:
            - {pkg: taierd/internal/auth, desc: only the routes ask who is calling}
            - {pkg: taierd/internal/signon, desc: only the routes ask who is calling}
        builder:
          list-mode: lax
          files: ["!**/internal/{trigger,daemon}/*.go", "!$test"]
          deny:
            - {pkg: taierd/internal/builder, desc: the trigger says what is built}
        executor:
          list-mode: lax
          files: ["!**/internal/{dealer,worker,sensor,trial,daemon}/*.go", "!$test"]
          deny:
            - {pkg: taierd/internal/executor, desc: only attempts and checks run bodies}
        worker:
          list-mode: lax
          files: ["!**/internal/{dealer,daemon}/*.go", "!$test"]
          deny:
            - {pkg: taierd/internal/worker, desc: only the dealer starts attempts}
        body:
          list-mode: lax
          files: ["!**/internal/{body/*,executor,dealer,worker,sensor,trial,daemon}/*.go", "!$test"]
          deny:
            - {pkg: taierd/internal/body$, desc: bodies run under the executor}
        kinds-of-body:
          list-mode: lax
          files: ["!**/internal/{body/shell,body/spark,body/container,body/kubernetes,daemon}/*.go", "!$test"]
          deny:
            - {pkg: taierd/internal/body/, desc: all others know only body.Runner}
        kubernetes:
          list-mode: lax
          files: ["!**/internal/{kube,body/kubernetes}/*.go", "!$test"]
          deny:
            - {pkg: taierd/internal/kube, desc: only the bodies on Kubernetes call it}
            - {pkg: k8s.io/, desc: only the bodies on Kubernetes call it}
        supervisor:
          list-mode: lax
          files: ["!**/internal/{body/shell,body/spark,daemon}/*.go", "!$test", "!**/cmd/taierd/*.go"]
          deny:
            - {pkg: taierd/internal/supervisor, desc: commands are started by a body}
        services:
          list-mode: lax
          files: ["!**/internal/{daemon,testkit/openapi}/*.go", "!$test"]
          deny:
            - {pkg: taierd/internal/api$, desc: only the daemon wires the services}
            - {pkg: taierd/internal/taierapi, desc: only the daemon wires the services}
            - {pkg: taierd/internal/trigger, desc: only the daemon wires the services}
            - {pkg: taierd/internal/dealer, desc: only the daemon wires the services}
            - {pkg: taierd/internal/sensor, desc: only the daemon wires the services}
            - {pkg: taierd/internal/alert$, desc: only the daemon wires the services}
            - {pkg: taierd/internal/metrics, desc: only the daemon wires the services}
            - {pkg: taierd/internal/cluster, desc: only the daemon wires the services}
            - {pkg: taierd/internal/console, desc: only the daemon wires the services}
        importer:
          list-mode: lax
          files: ["!**/internal/{importer/*,importer/*/*,taierapi,cli,testkit/importtest}/*.go", "!$test"]
          deny:
            - {pkg: taierd/internal/importer, desc: the core knows nothing of other schedulers}
        command-line:
          list-mode: lax
          files: ["!**/internal/cli/*.go", "!$test", "!**/cmd/taierd/*.go"]
          deny:
            - {pkg: taierd/internal/client, desc: only the commands use it}
            - {pkg: taierd/internal/daemon, desc: only the commands use it}
        testkit:
          list-mode: lax
          files: ["!**/internal/testkit/*/*.go", "!$test", "!**/bench/*.go"]
          deny:
            - {pkg: taierd/internal/testkit, desc: it is for tests}

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
