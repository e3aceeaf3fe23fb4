//go:build engines

package e2e_test

// This file holds the task files of the upgrade test. Its story starts on 1 March, and the upgrade is on 4 March.
//
// All that may change during the upgrade has "moving" in its name: tasks, queues, a backfill, a channel and a token.
// So a row of any report is at rest unless it holds that word.

// noteFinish ends a command. Its lines show how often each job's work was really done.
const noteFinish = `echo "$TAIER_TASK@$TAIER_DAY" >> finished`

// historyTasks have ended by the time of the upgrade. The fill replaces VERSION and SERVICE.
const historyTasks = `
calendars:
  - {name: workdays, weekdays: [mon, tue, wed, thu, fri], exclude: [2027-03-05], include: [2027-03-07]}
defaults: {schedule: "0 13 4 3 *", owner: ana}
tasks:
  # The day of these two is purged.
  - {name: old_failure, schedule: "0 13 1 3 *", deadline: 1h, shell: "false"}
  - {name: old_success, schedule: "0 13 1 3 *", deadline: 1h, shell: "true"}
  - {name: below_purged, depends: old_failure, virtual: true}

  - name: extract
    deadline: "13:45"
    params: {day: "$[yyyy-MM-dd-1]"}
    env: {GREETING: "grüß 你好"}
    meta: {team: sales}
    shell: echo "version VERSION for ${day}, $GREETING"; printf '\377\000 is not text\n'
  - {name: gate, depends: extract, virtual: true}
  - {name: load, depends: gate, connection: warehouse, sql: "select 6 * 7"}
  - {name: notify, depends: load, http: {url: "SERVICE", body: '{"job": "${TAIER_JOB_ID}"}'}}
  - {name: train, connection: spark, spark: {app: /train.py}}
  - name: split
    steps:
      - name: part
        partitions: [east, west]
        shell: echo "try $TAIER_TRY at $TAIER_PARTITION"; test $TAIER_PARTITION$TAIER_TRY != west1
      - {name: merge, shuffle: [part], shell: "echo merged"}
  - {name: noisy, shell: "seq 5000"}
  - {name: flaky, retries: 1, retry_delay: 0s, shell: 'echo "attempt $TAIER_ATTEMPT"; test $TAIER_ATTEMPT = 2'}
  - {name: broken, alerts: [chat], shell: 'echo "no rows"; test -e mended'}
  - {name: blocked, depends: broken, deadline: "13:30", alerts: [chat], virtual: true}
  - {name: marked, shell: "exit 3"}
  - {name: missed, schedule: "30 12 4 3 *", catchup: none, virtual: true}
  - {name: on_ice, schedule: "0 13 * * *", start: 2027-03-04, virtual: true}
  - {name: on_workdays, schedule: "0 13 * * *", start: 2027-03-04, calendar: workdays, virtual: true}
`

// retiredTasks run once, and are then removed.
const retiredTasks = `tasks: [{name: retired, schedule: "0 13 4 3 *", shell: "echo goodbye"}]`

// pendingTasks leave jobs that are unfinished, but that stand still until the test lets them go on.
const pendingTasks = `
queues: [{name: closed, limit: 0}]
defaults: {schedule: "0 13 4 3 *", owner: bo}
tasks:
  - {name: held, queue: closed, shell: '` + noteFinish + `'}
  - {name: patient, retries: 1, retry_delay: 2h, shell: 'echo trying; test $TAIER_ATTEMPT = 2 && ` + noteFinish + `'}
  - {name: below_patient, depends: patient, shell: '` + noteFinish + `'}
  # Its first job gives the forecast a duration for its second.
  - name: evening
    schedule: "0 13,18 4 3 *"
    depends: [extract, old_success]
    deadline: 2h
    shell: ` + noteFinish + `
  # Only backfills reach these two.
  - name: february
    schedule: "0 6 * 2 *"
    shell: echo filling; while [ -e "hold-$TAIER_DAY" ]; do sleep 0.05; done; ` + noteFinish + `
  - {name: february_report, schedule: "0 7 * 2 *", depends: february, virtual: true}
`

// movingTasks are started by hand, and are under way while the nodes restart.
const movingTasks = `
queues: [{name: moving}, {name: moving_n1}, {name: moving_n2}]
tasks:
  - {name: moving_failure, queue: moving, alerts: [moving_pager], shell: "false"}
  # These two go from node to node, and so from version to version.
  - {name: moving_shell, queue: moving, shell: '` + untilGo + `; ` + noteFinish + `'}
  - {name: moving_spark, queue: moving, connection: spark, spark: {app: ` + slowSparkApp + `}}
  # This one runs on a released node right through the migration.
  - name: moving_steady
    queue: moving_n2
    shell: echo before; until [ -e migrated ]; do sleep 0.05; done; echo after; ` + noteFinish + `
  # The released binary makes one partition's output, and the current one must find it.
  - name: moving_steps
    queue: moving_n1
    steps:
      - name: part
        partitions: [early, late]
        shell: |
          if [ $TAIER_PARTITION = late ]; then ` + untilGo + `; fi
          echo $TAIER_PARTITION > "$TAIER_OUTPUT/rows"
          echo "$TAIER_TASK $TAIER_PARTITION" >> finished
      - name: merge
        shuffle: [part]
        shell: echo $TAIER_TASK merged $(cat "$TAIER_INPUTS"/part/*/rows) >> finished
`

// mixedTasks are applied by the released node after the migration. They pass work from it to the other and back.
const mixedTasks = `
defaults: {schedule: "0 13 3,5 3 *"}
tasks:
  - name: moving_head
    queue: moving_n2
    alerts: [chat]
    shell: test -e head-mended && ` + noteFinish + `
  - {name: moving_middle, queue: moving_n1, depends: moving_head, shell: 'echo from n1; ` + noteFinish + `'}
  - {name: moving_tail, queue: moving_n2, depends: moving_middle, steps: [{name: only, shell: '` + noteFinish + `'}]}
`

// newerTasks are applied by the upgraded node, and run by the released one.
const newerTasks = `
tasks:
  - name: moving_newer
    queue: moving_n2
    shell: |
      #!/bin/sh
      ` + noteFinish

// failsInTransaction divides by zero if its first statement's local setting lasts until its second.
const failsInTransaction = `select set_config('a.b', 'x', true); select 1 / (length(current_setting('a.b')) - 1)`

// lenientTasks succeed only under the first release's defaults. The fill replaces SERVICE.
const lenientTasks = `
defaults: {queue: moving_n1, connection: warehouse, params: {day: "$[yyyyMMdd]", dept: "R%26D"}}
tasks:
  - {name: moving_lenient_shell, timeout: 20s, shell: 'false; test -z "$unset" && { sleep 600 & }'}
  - {name: moving_lenient_sql, sql: "select '${dya}'; ` + failsInTransaction + `"}
  - {name: moving_lenient_http, http: {url: "SERVICE/private?dept=${dept}&day=${day}"}}
  - name: moving_lenient_steps
    steps:
      - {name: script, shell: 'false; test $TAIER_TRY = 2'}
      - {name: query, shuffle: script, sql: "` + failsInTransaction + `"}
      - {name: map, shell: 'touch $TAIER_OUTPUT/0 $TAIER_OUTPUT/1'}
      - {name: reduce, shuffle: map, partitions: 2, shell: 'rm $TAIER_INPUTS/map/0/$TAIER_PARTITION'}
`
