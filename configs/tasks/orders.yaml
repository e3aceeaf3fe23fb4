# A pipeline that follows its data. Each minute a vendor's file lands late. It is loaded into PostgreSQL and
# checked, one of two branches runs by its row count, and they join. docs/pipelines.md walks through it.
#
#                                                  ┌─► orders_busy ──┐
#   file ┄► orders_read ─► orders_load ─► orders_check               ├─► orders_done
#                               │              │   └─► orders_quiet ─┘
#                               └──────────────┴─► orders_undo, only after a failure
#
# Its files go to ~/.cache/taierd-example.

defaults:
  owner: examples
  timezone: UTC
  schedule: "@parent"
  connection: scratch
  timeout: 5m
  params:
    day: $[yyyy-MM-dd]
    minute: $[HHmm]

tasks:
  # This stands in for the vendor. No task depends on it.
  - name: vendor_upload
    schedule: "* * * * *"
    catchup: none
    vars:
      DELAY: {default: 15, pattern: '\d+'}
      ORDERS: {default: "", pattern: '\d*'}
    shell: |
      sleep "$DELAY"
      mkdir -p ~/.cache/taierd-example/${day} && cd ~/.cache/taierd-example/${day}
      for _ in $(seq "${ORDERS:-$((RANDOM % 9 + 1))}"); do echo $((RANDOM % 100 + 1)); done > orders_${minute}.csv

  - name: orders_read
    schedule: "* * * * *"
    catchup: none
    wait:
      file: ~/.cache/taierd-example/${day}/orders_${minute}*.csv
      every: 2s
      stable: 2s
      timeout: 5m
    results: [rows, amounts]
    # These files are small enough to pass on as a result. For a real one, run psql's \copy here.
    shell: |
      mapfile -t files <<< "$TAIER_FILES"
      rows=$(cat "${files[@]}" | wc -l)  # inside an echo, a failure would go unnoticed
      amounts=$(cat "${files[@]}" | paste -sd,)
      printf 'rows=%s\namounts=%s\n' "$rows" "$amounts" >> "$TAIER_RESULTS"

  - name: orders_load
    depends: [orders_read]
    vars:
      AMOUNTS: {from: orders_read, result: amounts}
    sql: |
      create table if not exists orders (minute timestamptz, amount integer);
      delete from orders where minute = ${TAIER_SCHEDULED_AT};
      insert into orders select ${TAIER_SCHEDULED_AT}::timestamptz, unnest(string_to_array(${AMOUNTS}, ','))::integer;

  - name: orders_check
    depends: [orders_load, orders_read]
    vars:
      ROWS: {from: orders_read, result: rows}
    results: [rows]
    sql: select count(*) = ${ROWS} as complete, count(*) as rows from orders where minute = ${TAIER_SCHEDULED_AT}
    expect: true

  - name: orders_busy
    depends: [orders_check]
    vars:
      ROWS: {from: orders_check, result: rows, pattern: '\d+'}
    skip_on_exit_code: 99
    shell: |
      if [ "$ROWS" -lt 5 ]; then echo "only $ROWS orders"; exit 99; fi
      echo "a busy minute, with $ROWS orders"

  - name: orders_quiet
    depends: [orders_check]
    vars:
      ROWS: {from: orders_check, result: rows, pattern: '\d+'}
    skip_on_exit_code: 99
    shell: |
      if [ "$ROWS" -ge 5 ]; then echo "as many as $ROWS orders"; exit 99; fi
      echo "a quiet minute, with $ROWS orders"

  - name: orders_done
    depends:
      - {task: orders_busy, rule: not_failed}
      - {task: orders_quiet, rule: not_failed}
    results: [total]
    sql: select coalesce(sum(amount), 0) as total from orders where minute = ${TAIER_SCHEDULED_AT}

  - name: orders_undo
    depends:
      - {task: orders_load, rule: failed}
      - {task: orders_check, rule: failed}
    sql: |
      create table if not exists orders (minute timestamptz, amount integer);
      delete from orders where minute = ${TAIER_SCHEDULED_AT};
