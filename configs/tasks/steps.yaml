# A staged task: how many files are in each of some folders of /etc?
# `taierd run etc_files --wait` runs it now, and `taierd job ID` shows its stages.

tasks:
  - name: etc_files
    owner: examples
    schedule: "30 0 * * *"
    steps:
      - name: list
        shell: cd /etc && ls -d */ | tr -d / | sed -n 1,20p > "$TAIER_OUTPUT/keys"
      - name: find
        partitions: {from: list}
        shell: find "/etc/$TAIER_PARTITION" -xdev -type f > "$TAIER_OUTPUT/files" 2>/dev/null || true
      - name: count
        after: [find] # narrow, so it runs in the same task as find
        shell: echo "$(wc -l < "$TAIER_INPUTS/find/$TAIER_PARTITION/files") $TAIER_PARTITION" > "$TAIER_OUTPUT/count"
      - name: rank
        shuffle: [count] # wide, so it waits for every partition
        shell: sort -rn "$TAIER_INPUTS"/count/*/count
