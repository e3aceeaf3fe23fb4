// Command bench drives a taierd binary through its workloads, and measures each
// baseline in the same run, on the same database. docs/performance.md has the method.
package main

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"taierd/internal/postgres"
)

const usualWorkloads = "noop,shell,partitions,chain,backfill,lone,build,forecast,reports,history," +
	"nodes,far,leftovers,fans,scale,stages,deadlines,sensors,files,teams,writing,idle"

var (
	binary     = flag.String("taierd", "../bin/taierd", "the binary to measure")
	only       = flag.String("only", usualWorkloads, "the workloads, with commas between; soak and airflow are two more")
	airflowDir = flag.String("airflow", "../.tools/airflow", "the environment that has Airflow, as `scripts/need airflow` installs it")
	socket     = flag.String("socket", "",
		"the socket's folder of a PostgreSQL to use, with a user taierd; the default is a new one, as embedded")
	runs    = flag.Int("runs", 3, "how many runs a figure is the median of")
	days    = flag.Int("days", 365, "how many days the history spans")
	history = flag.Int("history", 10_000_000, "how many jobs it holds")
	soakFor = flag.Duration("soak", 30*time.Minute, "how long the soak runs")
)

func wanted(name string) bool { return slices.Contains(strings.Split(*only, ","), name) }

// check ends the run. It panics so that the servers are stopped on the way out.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func main() {
	flag.Parse()
	*binary = must(filepath.Abs(*binary))
	*airflowDir = must(filepath.Abs(*airflowDir))
	dir := must(os.MkdirTemp("", "taierd-bench-"))
	defer os.RemoveAll(dir)
	if *socket == "" {
		*socket = filepath.Join(dir, "postgres")
		defer must(postgres.Start(context.Background(), *socket, "", slog.New(slog.DiscardHandler))).Stop()
	}
	lab := &lab{dir}

	sites := []*site{lab.site("empty").withAnchors()}
	if wanted("history") {
		sites = append(sites, lab.site("history").withHistory())
	}
	if wanted("reports") {
		compare(sites[len(sites)-1:], *runs, reports)
	}
	for _, w := range []struct {
		name string
		runs int
		run  func(*site) []figure
	}{
		{"chain", *runs, chain},
		{"backfill", *runs, hardChain},
		{"lone", 1, lone},
		{"shell", *runs, shell},
		{"partitions", *runs, partitions},
		{"noop", *runs, noop},
		{"build", *runs, build},
		{"forecast", *runs, forecast},
	} {
		if wanted(w.name) {
			compare(sites, w.runs, w.run)
		}
	}
	hardShapes(lab)
	features(lab)
	if wanted("airflow") {
		compare([]*site{lab.site("ours")}, 1, func(s *site) []figure { return besideAirflow(lab, s) })
	}
	if wanted("soak") {
		soak(lab.site("soak"))
	}
}

func hardShapes(lab *lab) {
	if wanted("nodes") {
		compare([]*site{lab.site("cluster")}, *runs, nodes)
	}
	if wanted("far") {
		compare([]*site{lab.site("far")}, *runs, far)
	}
	if wanted("leftovers") {
		compare([]*site{lab.site("tidy"), lab.site("old_days").withOldDays(), lab.site("paused").withPausedBackfills()}, *runs, link)
	}
	if wanted("fans") {
		compare([]*site{lab.site("children")}, *runs, failingParent)
		compare([]*site{lab.site("parents")}, *runs, manyParents)
	}
	if wanted("scale") {
		grow(lab, "scale", graphShapes)
	}
	if wanted("stages") {
		grow(lab, "stages", stageShapes)
	}
	if wanted("deadlines") {
		grow(lab, "deadlines", deadlineShapes)
	}
}

func features(lab *lab) {
	if wanted("sensors") {
		compare([]*site{lab.site("sensors")}, 1, sensors)
	}
	if wanted("files") {
		compare([]*site{lab.site("files")}, *runs, files)
	}
	if wanted("teams") {
		compare([]*site{lab.site("none"), lab.site(withTeams)}, *runs, teams)
	}
	if wanted("writing") {
		plain := lab.site("no_deadlines")
		compare([]*site{lab.site("writing")}, 1, func(s *site) []figure { return writing(plain, s) })
	}
	if wanted("idle") {
		compare([]*site{lab.site("idle")}, 1, idle)
	}
}

// figure is one measure of one run.
type figure struct {
	name  string
	value float64
}

// compare runs a workload on each site in turn, so that a slow minute hits all
// alike, and prints the medians side by side.
func compare(sites []*site, runs int, workload func(*site) []figure) {
	results := make([][][]figure, len(sites))
	for run := range runs {
		for turn := range sites {
			i := (run + turn) % len(sites) // whoever goes second inherits the first's dirty pages
			results[i] = append(results[i], workload(sites[i]))
		}
	}
	for f, first := range results[0][0] {
		fmt.Printf("%-54s", first.name)
		var medians []float64
		for i, s := range sites {
			var values []float64
			for _, run := range results[i] {
				values = append(values, run[f].value)
			}
			medians = append(medians, quantile(values, 0.5))
			fmt.Printf("  %s %9.2f", s.name, medians[i])
			if i > 0 {
				fmt.Printf(" (%.2fx)", medians[i]/medians[0])
			}
		}
		fmt.Println()
	}
}

func quantile(values []float64, q float64) float64 {
	slices.Sort(values)
	return values[min(int(q*float64(len(values))), len(values)-1)]
}

func timed(do func()) float64 {
	began := time.Now()
	do()
	return time.Since(began).Seconds()
}
