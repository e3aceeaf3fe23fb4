# For what taierd cannot tell you itself. These take the scrape job to be called taierd.
# Each takes the worst that any node reports, so a second cluster in that job hides nothing.
groups:
  - name: taierd
    rules:
      - alert: TaierdDown
        expr: up{job="taierd"} == 0 or taierd_database_up == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} is down, or cannot reach its database"}
      - alert: TaierdNoMaster
        expr: min by (job) (taierd_has_master) == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "No node is master, so no day is built"}
      - alert: TaierdClockJumped
        expr: max by (job) (taierd_clock_jumped) == 1
        labels: {severity: critical}
        annotations: {summary: "The database's clock has jumped; set it right before it is believed"}
      - alert: TaierdNextDayNotBuilt
        expr: min by (job) (taierd_built_ahead_seconds) < 1800
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "The built days end within half an hour"}
      - alert: TaierdBuildPartial
        expr: max by (job) (taierd_build_failed_tasks) > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "{{ $value }} tasks could not be built"}
      - alert: TaierdDispatchLag
        expr: max by (job) (taierd_dispatch_lag_seconds) > 60
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Due jobs wait over a minute to be looked at"}
      - alert: TaierdOutboxStuck
        expr: max by (job) (taierd_outbox_age_seconds) > 600
        labels: {severity: critical}
        annotations: {summary: "An alert has waited over 10 minutes for its channel; taierd status says why"}
      - alert: TaierdDeadlinesAtRisk
        expr: max by (job) (sum by (job, instance) (taierd_deadlines{outlook=~"late|blocked"})) > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $value }} deadlines are at risk; taierd forecast lists them"}
