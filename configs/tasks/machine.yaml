# A small pipeline over this machine's own data: sample the load every ten
# seconds, sum the samples up each minute, and write a report each night.
#
#   load_sample ──► load_by_minute ──┐
#                                    ├──► inputs_ready ──► daily_report
#                    largest_programs┘
#
# Its files go to ~/.cache/taierd-example.

defaults:
  owner: examples
  timezone: UTC # so that no minute's name comes twice when the clocks go back
  timeout: 5m
  params:
    out: $HOME/.cache/taierd-example # literal text, which the shell then expands
    day: $[yyyy-MM-dd]

queues:
  - {name: disk, limit: 1}

tasks:
  - name: load_sample
    schedule: "*/10 * * * * ?"
    catchup: none # a sample taken late would be a false one
    overlap: skip
    shell: |
      mkdir -p "${out}/${day}"
      read -r load _ < /proc/loadavg
      free=$(awk '/^MemAvailable/ {print int($2 / 1024)}' /proc/meminfo)
      echo "$TAIER_SCHEDULED_AT $load $free" | tee -a "${out}/${day}/samples"

  - name: load_by_minute
    schedule: "* * * * *"
    catchup: none
    depends:
      - {task: load_sample, match: since_previous, rule: ended} # whatever samples there are
    params:
      minute: $[format(yyyyMMdd-1m,'HH:mm')]
      day: $[format(yyyyMMdd-1m,'yyyy-MM-dd')]
    shell: |
      mkdir -p "${out}/${day}" && cd "${out}/${day}" && touch samples
      awk '/T${minute}:/ {n++; load += $2; free += $3}
           END {if (n) printf "${minute} load %.2f free %d MiB\n", load / n, free / n}' samples | tee -a minutes

  - name: largest_programs
    schedule: "0 0 * * *"
    catchup: latest
    queue: disk
    retries: 2
    shell: |
      mkdir -p "${out}/${day}"
      du -k /usr/bin/* | sort -rn | awk 'NR <= 5' | tee "${out}/${day}/largest"

  - name: inputs_ready
    schedule: "@parent"
    depends:
      - largest_programs
      - {task: load_by_minute, match: previous_day, rule: ended}
    virtual: true

  - name: daily_report
    schedule: "@parent"
    depends: [inputs_ready]
    params:
      yesterday: $[yyyy-MM-dd-1]
    shell: |
      mkdir -p "${out}/${day}" && cd "${out}"
      {
        echo "The busiest minutes of ${yesterday}:"
        if [ -s ${yesterday}/minutes ]; then sort -k3,3rn ${yesterday}/minutes | awk 'NR <= 5'; else echo "none recorded"; fi
        echo "The largest programs, in KiB:"
        if [ -s ${day}/largest ]; then cat ${day}/largest; else echo "not measured yet"; fi
      } | tee ${day}/report
