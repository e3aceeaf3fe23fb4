rule_files: [rules.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'taierd_has_master{job="taierd", instance="a"}', values: 1 1 1 0 0 0 0 0}
      - {series: 'taierd_has_master{job="taierd", instance="shadow"}', values: 1+0x7}
      - {series: 'taierd_has_master{job="taierd", instance="b"}', values: 1 1 1 0 0 0 0 0}
      - {series: 'taierd_deadlines{job="taierd", instance="a", outlook="late"}', values: 2+0x7}
      - {series: 'taierd_deadlines{job="taierd", instance="a", outlook="blocked"}', values: 1+0x7}
      - {series: 'taierd_deadlines{job="taierd", instance="b", outlook="late"}', values: 2+0x7}
    alert_rule_test:
      - {eval_time: 4m, alertname: TaierdNoMaster}
      - eval_time: 5m
        alertname: TaierdNoMaster
        exp_alerts:
          - exp_labels: {job: taierd, severity: critical}
            exp_annotations: {summary: "No node is master, so no day is built"}
      - eval_time: 6m
        alertname: TaierdDeadlinesAtRisk
        exp_alerts:
          - exp_labels: {job: taierd, severity: warning}
            exp_annotations: {summary: "3 deadlines are at risk; taierd forecast lists them"}
