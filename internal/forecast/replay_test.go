//go:build engines

package forecast_test

import (
	"cmp"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"taierd/internal/forecast"
	"taierd/internal/job"
)

// The replay's simulator shares no code with the forecast. It steps through a night of
// synthetic tasks, and knows what the forecast cannot: how long each run will really take.

const (
	minute, hour = 60.0, 3600.0
	tick         = 20.0
	warning      = 30 * minute
	nodeSlots    = 220
)

var queueLimits = []int{60, 80, 100, nodeSlots}

type simTask struct {
	at, takes float64
	deadline  float64 // 0 for none
	queue     int
	parents   []int // all earlier in the list
	recent    []forecast.Seconds
	ends      []float64
}

type simJob struct {
	status       job.Status
	started, end float64 // while it is failed, end is when someone reruns it
	fails        bool
	slowdown     float64
	inevitable   bool
	flagged      [2]float64 // when the forecast first called it late, and the naive one; 0 for never
}

// simTasks makes 8 layers, each of whose tasks needs up to 3 of the two layers before.
func simTasks(random *rand.Rand) []*simTask {
	const layer = 250
	tasks := make([]*simTask, 8*layer)
	for i := range tasks {
		t := &simTask{takes: math.Round(2*minute*math.Pow(15, random.Float64()) + tick), queue: random.IntN(len(queueLimits))}
		if first := i / layer * layer; first == 0 {
			t.at = float64(1+random.IntN(8)) * 15 * minute
		} else {
			for range 1 + random.IntN(3) {
				t.parents = append(t.parents, first-1-random.IntN(min(first, 2*layer)))
			}
		}
		tasks[i] = t
	}
	return tasks
}

// night plays one. With trouble, 1 job in 300 fails and is rerun 15 to 120 minutes later, and 1 in 300 takes 2 to 6 times as long.
func night(tasks []*simTask, random *rand.Rand, trouble bool, look func(now float64, jobs []simJob)) []simJob {
	jobs := make([]simJob, len(tasks))
	unfinished := make([]int, len(tasks))
	for i := range jobs {
		unfinished[i], jobs[i] = i, simJob{status: job.Waiting, slowdown: 1, fails: trouble && random.IntN(300) == 0}
		if trouble && random.IntN(300) == 0 {
			jobs[i].slowdown = 2 + 4*random.Float64()
		}
	}
	urgency := make([]float64, len(tasks))
	for i := range urgency {
		urgency[i] = cmp.Or(tasks[i].deadline, math.MaxFloat32)
	}
	for i, t := range slices.Backward(tasks) {
		urgency[i] -= t.takes
		for _, p := range t.parents {
			urgency[p] = min(urgency[p], urgency[i])
		}
	}
	slices.SortStableFunc(unfinished, func(a, b int) int { return cmp.Compare(urgency[a], urgency[b]) })
	running, total := make([]int, len(queueLimits)), 0
	for now := tick; len(unfinished) > 0; now += tick {
		unfinished = slices.DeleteFunc(unfinished, func(i int) bool {
			switch j := &jobs[i]; {
			case j.status == job.Waiting || j.end > now:
			case j.status == job.Failed:
				j.status = job.Waiting
			default:
				running[tasks[i].queue]--
				if total, j.status, j.end = total-1, job.Succeeded, now; j.fails {
					j.status, j.fails, j.end = job.Failed, false, now+(15+105*random.Float64())*minute
				}
			}
			return jobs[i].status == job.Succeeded
		})
		for _, i := range unfinished {
			t, j := tasks[i], &jobs[i]
			couldStart := j.status == job.Waiting && t.at <= now && total < nodeSlots && running[t.queue] < queueLimits[t.queue]
			if couldStart && !slices.ContainsFunc(t.parents, func(p int) bool { return jobs[p].status != job.Succeeded }) {
				running[t.queue]++
				total, j.status, j.started, j.end = total+1, job.Running, now, now+t.takes*j.slowdown*(0.8+0.4*random.Float64())
			}
		}
		if math.Mod(now, 5*minute) == 0 {
			look(now, jobs)
		}
	}
	for i, t := range tasks {
		t.recent = append(t.recent[max(len(t.recent)-14, 0):], forecast.Seconds(jobs[i].end-jobs[i].started))
		t.ends = append(t.ends, jobs[i].end)
	}
	return jobs
}

// earliest is the best that could still happen: running jobs take their true time, failed ones
// are rerun at once, and all the rest run at their fastest, with no queue in the way.
func earliest(tasks []*simTask, jobs []simJob, now float64) []float64 {
	ends := make([]float64, len(tasks))
	for i, t := range tasks {
		switch j := jobs[i]; {
		case j.status == job.Running && j.fails:
			ends[i] = j.end + 0.8*t.takes
		case j.status == job.Running || j.status == job.Succeeded:
			ends[i] = j.end
		default:
			start := max(now, t.at)
			for _, p := range t.parents {
				start = max(start, ends[p])
			}
			ends[i] = start + 0.8*t.takes
		}
	}
	return ends
}

// observe gives the forecast what the database would hold.
func observe(tasks []*simTask, jobs []simJob, now float64) *forecast.Graph {
	g, seen := &forecast.Graph{Now: forecast.Seconds(now), Slots: nodeSlots}, make([]*forecast.Job, len(tasks))
	queues := make([]forecast.Queue, len(queueLimits))
	for i, t := range tasks {
		if jobs[i].status == job.Succeeded {
			continue
		}
		queues[t.queue].Limit = queueLimits[t.queue]
		seen[i] = &forecast.Job{
			Key: job.Key{ID: job.ID(i)}, Task: &forecast.Task{Recent: t.recent}, Queue: &queues[t.queue], At: forecast.Seconds(t.at),
			Status: jobs[i].status, Since: forecast.Seconds(jobs[i].started), Deadline: cmp.Or(forecast.Seconds(t.deadline), forecast.Never),
		}
		for _, p := range t.parents {
			if seen[p] != nil {
				seen[i].Parents = append(seen[i].Parents, seen[p])
			}
		}
		g.Jobs = append(g.Jobs, seen[i])
	}
	return g
}

func usualEnd(t *simTask) float64 { return slices.Sorted(slices.Values(t.ends))[len(t.ends)/2] }

type score struct{ inevitable, caught, alarms, wrong int }

func (s score) String() string {
	return fmt.Sprintf("%d of %d inevitable misses flagged (%.1f%%); %d of %d alarms false (%.1f%%)",
		s.caught, s.inevitable, 100*float64(s.caught)/float64(s.inevitable), s.wrong, s.alarms, 100*float64(s.wrong)/float64(s.alarms))
}

// replay scores the forecast and the naive one, which calls a job late once it is 10 minutes past its usual end.
func replay(seed uint64) (scores [2]score) {
	random := rand.New(rand.NewPCG(seed, 0))
	tasks := simTasks(random)
	for range 10 {
		night(tasks, random, false, func(float64, []simJob) {})
	}
	for _, t := range tasks[len(tasks)/2:] { // 1 in 5 of them, at a half hour 20 to 80 minutes after its usual end
		if random.IntN(5) == 0 {
			t.deadline = math.Ceil((usualEnd(t)+(20+30*random.Float64())*minute)/warning) * warning
		}
	}
	for range 30 {
		jobs := night(tasks, random, true, func(now float64, jobs []simJob) {
			f, ends := forecast.Make(observe(tasks, jobs, now)), earliest(tasks, jobs, now)
			for id, outlook := range f.Deadlines {
				t, j := tasks[id], &jobs[id]
				j.inevitable = j.inevitable || now == t.deadline-warning && ends[id] > t.deadline
				late := outlook == forecast.Late || outlook == forecast.Blocked && f.Deadline(id, 0).RestartBy.Unix() < int64(now)
				for method, flag := range []bool{late, now > usualEnd(t)+10*minute} {
					if flag && now < t.deadline {
						j.flagged[method] = cmp.Or(j.flagged[method], now)
					}
				}
			}
		})
		for i, j := range jobs {
			for method, at := range j.flagged {
				s := &scores[method]
				s.inevitable += count(j.inevitable)
				s.caught += count(j.inevitable && at > 0 && at <= tasks[i].deadline-warning)
				s.alarms += count(at > 0)
				s.wrong += count(at > 0 && j.end <= tasks[i].deadline)
			}
		}
	}
	return scores
}

func count(holds bool) int {
	if holds {
		return 1
	}
	return 0
}

// The forecast's margins are tuned on the seeds below 14, so those prove nothing.
var (
	firstSeed = flag.Uint64("from", 14, "the first seed")
	lastSeed  = flag.Uint64("to", 23, "the last seed")
)

func (s *score) add(other score) {
	s.inevitable += other.inevitable
	s.caught += other.caught
	s.alarms += other.alarms
	s.wrong += other.wrong
}

func TestEngineReplayOfThirtyNights(t *testing.T) {
	bySeed := make([][2]score, *lastSeed-*firstSeed+1)
	var replays sync.WaitGroup
	for i := range bySeed {
		replays.Go(func() { bySeed[i] = replay(*firstSeed + uint64(i)) })
	}
	replays.Wait()

	var ours, naive score
	for i, scores := range bySeed {
		t.Logf("seed %d: %s", *firstSeed+uint64(i), scores[0])
		ours.add(scores[0])
		naive.add(scores[1])
	}
	t.Logf("\nforecast: %s\nnaive:    %s", ours, naive)
	if ours.inevitable < 1000 || ours.caught*10 < ours.inevitable*9 || ours.wrong*10 >= ours.alarms {
		t.Error("over all seeds, it must flag 90% of at least 1,000 misses, with under 10% of its alarms false")
	}
}
