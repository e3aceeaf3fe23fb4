package e2e_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"taierd/internal/testkit/zktest"
)

func (f *fleet) named(name string) *member {
	return f.members[slices.IndexFunc(f.members, func(m *member) bool { return m.name == name })]
}

// TestWordCountSurvivesTheLossOfANode counts the words of the manual. The node that
// drives the job is killed between the two halves of the map stage, and what it wrote is removed.
func TestWordCountSurvivesTheLossOfANode(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 3, zktest.Start(t, 1),
		"TAIERD_LEASE=8s", "TAIERD_SLOTS=2", "TAIERD_OUTPUTS_DIR=shared", "TAIERD_OUTPUTS_SHARED=true").from(noon)
	f.serve()
	first := f.members[0]
	docs, err := filepath.Abs("../../docs")
	check(t, err)
	const split = `tr -cs 'A-Za-z' '\n' | grep .`
	first.apply(`tasks:
  - name: count
    placement: cluster
    on_lost: retry
    env: {LC_ALL: C, DOCS: "` + docs + `"}
    steps:
      - name: split
        partitions: 18
        shell: |
          [ $TAIER_PARTITION -lt 9 ] || ` + untilGo + `
          cat "$DOCS"/*.md | awk "NR % $TAIER_PARTITIONS == $TAIER_PARTITION" | ` + split + ` > $TAIER_OUTPUT/words
      - name: bucket
        after: split
        shell: |
          cd $TAIER_OUTPUT && touch 0 1 2 3
          awk '{ print > (length($0) % 4) }' $TAIER_INPUTS/split/$TAIER_PARTITION/words
      - {name: reduce, shuffle: bucket, partitions: 4, shell: sort $TAIER_INPUTS/bucket/*/$TAIER_PARTITION | uniq -c > $TAIER_OUTPUT/counts}
      - {name: merge, shuffle: reduce, shell: sort -b -k2 $TAIER_INPUTS/reduce/*/counts > counts}`)
	first.run("run", "count")
	f.Await("9|6|3", `SELECT count(*) FILTER (WHERE outcome = 'succeeded'), count(*) FILTER (WHERE outcome = 'running'),
		count(DISTINCT node) FROM report.stage_tasks`)
	victim := f.named(f.Text(`SELECT node FROM report.jobs`))
	victim.kill()
	lost := f.Text(`SELECT partition FROM report.stage_tasks WHERE node = $1 ORDER BY 1`, victim.name)
	succeededOnVictim := f.Text(`SELECT id FROM report.stage_tasks WHERE node = $1 AND outcome = 'succeeded'`, victim.name)
	for _, id := range strings.Split(succeededOnVictim, "; ") {
		written, _ := filepath.Glob(filepath.Join(first.home, "shared", "*", "*", id+".bucket"))
		for _, dir := range written {
			check(t, os.RemoveAll(dir))
		}
	}
	first.write("go", "")
	f.Await("succeeded", `SELECT status FROM report.jobs`)

	direct := exec.Command("sh", "-c", `cat *.md | `+split+` | sort | uniq -c`)
	direct.Dir, direct.Env = docs, []string{"LC_ALL=C"}
	want, err := direct.Output()
	if check(t, err); first.read("counts") != string(want) || len(want) < 5000 {
		t.Errorf("it counted %d bytes, want %d", len(first.read("counts")), len(want))
	}
	f.Expect(lost, `SELECT partition FROM report.stage_tasks WHERE stage = 0 AND attempt > 1 ORDER BY 1`)
	first.awaitNoOutputs("shared")
}

func TestPlacementWithoutASharedFolder(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 2, zktest.Start(t, 1), "TAIERD_SLOTS=2", "TAIERD_DRAIN_TIMEOUT=1s").from(noon)
	first, second := f.members[0], f.members[1]
	first.serve()
	second.serve("--labels", "gpu")
	first.apply(`x-files: &files
  - {name: a, partitions: 3, shell: '` + note + `; echo $TAIER_PARTITION > $TAIER_OUTPUT/n'}
  - {name: z, shuffle: a, retries: 0, shell: '[ -e mended ] && cat $TAIER_INPUTS/a/*/n'}
tasks:
  - {name: spread, placement: cluster, steps: [{name: a, partitions: 4, shell: '` + untilGo + `'}]}
  - {name: labelled, steps: [{name: a, partitions: 3, prefer: gpu, shell: "true"}]}
  - {name: files, placement: cluster, steps: *files}`)
	const nodes = `SELECT string_agg(DISTINCT node, ' ') FROM report.stage_tasks WHERE task = $1`
	first.run("run", "spread")
	f.Await("n1 n2", nodes, "spread")
	first.write("go", "")
	first.run("run", "labelled", "--wait")
	f.Expect("n2", nodes, "labelled")

	first.refuses("step z failed", "run", "files", "--wait")
	first.ran("a0 a1 a2")
	holder := f.named(f.Text(nodes, "files"))
	other := f.but(holder)[0]
	other.refuses("is failed", "rerun", "files@today", "--wait")
	first.ran("")
	f.Expect(holder.name, nodes, "files")

	holder.signal(syscall.SIGTERM)
	check(t, holder.wait())
	first.write("mended", "")
	other.run("rerun", "files@today", "--wait")
	first.ran("a0 a1 a2")
	other.prints(`^z/0 \| 0\nz/0 \| 1\nz/0 \| 2$`, "logs", "files@today")
}
