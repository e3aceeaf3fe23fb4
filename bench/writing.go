package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

const (
	templates        = 200
	tasksOfATemplate = 100
)

// loadsFile returns 20,000 nightly tasks in chains of ten, made by for_each or written out. Every tenth has a deadline, if any does.
func loadsFile(byForEach, deadlines bool, queueLimit int) string {
	var text strings.Builder
	fmt.Fprintf(&text, "queues: [{name: warehouse, limit: %d}]\ntasks:\n", queueLimit)
	tables := make([]string, tasksOfATemplate)
	for i := range tables {
		tables[i] = fmt.Sprint("table", i)
	}
	for n := range templates {
		entry := fmt.Sprintf(`  - name: load%d_${table}
    description: Copies ${table} from the shop.
    schedule: "%d 2 * * *"
    queue: warehouse
    params: {day: "$[yyyyMMdd-1]"}
    shell: ./load.sh ${table} ${day}
`, n, n%10)
		if n%10 > 0 {
			entry += fmt.Sprintf("    depends: load%d_${table}\n", n-1)
		}
		if n%10 == 9 && deadlines {
			entry += "    deadline: \"07:00\"\n"
		}
		if byForEach {
			fmt.Fprintf(&text, "%s    for_each: {table: [%s]}\n", entry, strings.Join(tables, ", "))
			continue
		}
		for _, table := range tables {
			text.WriteString(strings.ReplaceAll(entry, "${table}", table))
		}
	}
	return text.String()
}

func (s *site) writeFile(name, text string) {
	check(os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o600))
}

// inTurns times two commands in turn, so that a slow minute hits both alike, and returns their medians.
func inTurns(first, second func()) (firstSeconds, secondSeconds float64) {
	var firsts, seconds []float64
	for range 9 {
		firsts = append(firsts, timed(first))
		seconds = append(seconds, timed(second))
	}
	return quantile(firsts, 0.5), quantile(seconds, 0.5)
}

// preparePlan applies the tasks, gives them a history, and returns a plan that narrows their queue. That moves every deadline.
func (s *site) preparePlan(deadlines bool) (plan func()) {
	s.applyText("loads", loadsFile(true, deadlines, 30))
	s.run("build", "--day", "today")
	s.exec(`
		INSERT INTO schedule_task_duration
		SELECT id, ARRAY(SELECT 10 + (id + n) % 20 FROM generate_series(1, 15) n) FROM schedule_task_shade`)
	s.exec(`VACUUM ANALYZE`)
	s.writeFile("narrower.yaml", loadsFile(true, deadlines, 20))
	return func() {
		output := must(s.command("plan", "narrower.yaml", "--prune", "--source", "loads").Output())
		if strings.Contains(string(output), " late") != deadlines {
			panic(fmt.Sprintf("the plan is not what is to be measured: %.2000s", output))
		}
	}
}

// writing times validate and plan on 20,000 tasks. Of the two sites, only the second has deadlines.
func writing(plain, s *site) []figure {
	s.writeFile("templates.yaml", loadsFile(true, true, 30))
	s.writeFile("written.yaml", loadsFile(false, true, 30))
	byForEach, writtenOut := inTurns(func() { s.run("validate", "templates.yaml") }, func() { s.run("validate", "written.yaml") })

	defer plain.serve()()
	defer s.serve()()
	without, with := inTurns(plain.preparePlan(false), s.preparePlan(true))
	return []figure{
		{"validate, 20,000 tasks written out: s", writtenOut},
		{"  made by for_each: s", byForEach},
		{"  ratio (at most 1.2)", byForEach / writtenOut},
		{"plan, 20,000 tasks with no deadline: s", without},
		{"  with 2,000 deadlines a day: s", with},
		{"  ratio (at most 2)", with / without},
	}
}
