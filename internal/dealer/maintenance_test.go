package dealer

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"taierd/internal/body"
	"taierd/internal/executor"
	"taierd/internal/job"
	"taierd/internal/task"
)

// maintenanceTest stands in for the store, the folder of outputs and Spark.
type maintenanceTest struct {
	*maintenance
	fakeLock
	messages logLines

	folders   []executor.Generation
	neededJob job.ID
	askErr    error

	handles []job.Submission
	killErr error
	found   []body.Found
	killed  []string

	sweeps     int
	repairs    int
	sweepErr   error
	sweepHangs bool
}

func (m *maintenanceTest) Generations() []executor.Generation {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.folders)
}

func (m *maintenanceTest) Remove(removed executor.Generation) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.folders = slices.DeleteFunc(m.folders, func(folder executor.Generation) bool { return folder == removed })
	return nil
}

func (m *maintenanceTest) NeedsOutputs(_ context.Context, id job.ID, _ int, _ time.Duration) (bool, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return id == m.neededJob, m.askErr
}

func (m *maintenanceTest) AbandonedSubmissions(context.Context) ([]job.Submission, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.handles), nil
}

func (m *maintenanceTest) ForgetSubmission(_ context.Context, deleted job.Submission) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.handles = slices.DeleteFunc(m.handles, func(handle job.Submission) bool { return handle == deleted })
	return nil
}

func (m *maintenanceTest) Shadow() bool { return false }

func (m *maintenanceTest) SubmissionNames(context.Context) ([]string, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return []string{"wanted"}, m.askErr
}

func (m *maintenanceTest) Find(context.Context, ...task.Engine) []body.Found {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.found
}

func (m *maintenanceTest) KillAbandoned(_ context.Context, handle job.Submission) (bool, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.killed = append(m.killed, handle.Name)
	return m.killErr == nil, m.killErr
}

func (m *maintenanceTest) Sweep(ctx context.Context) (int, error) {
	if m.sweepHangs {
		<-ctx.Done()
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.sweeps++
	return m.repairs, m.sweepErr
}

func (m *maintenanceTest) begin(t *testing.T) {
	m.maintenance = newMaintenance(m, m, m, time.Hour, m.messages.logger())
	m.holdDuring(t)
	go m.run(t.Context())
	m.settle()
}

func TestOutputsAreRemovedOnlyWhenTheStoreSaysThatNoJobNeedsThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := &maintenanceTest{folders: []executor.Generation{{Job: 1, From: 1}, {Job: 2, From: 1}}, neededJob: 2, askErr: errAway}
		m.sweepHangs = true // which must hold up nothing else
		m.begin(t)
		expect(t, "in an outage", fmt.Sprint(m.folders), "[1.1 2.1]")
		m.askErr = nil
		m.advance(cleanupInterval)
		expect(t, "after it", fmt.Sprint(m.folders), "[2.1]")
		m.neededJob = 0
		m.requestOutputRemoval()
		m.settle()
		expect(t, "on request", fmt.Sprint(m.folders), "[]")
	})
}

func TestAHandleIsKeptUntilItsWorkIsKilled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := &maintenanceTest{handles: []job.Submission{{ID: "driver-1"}}, killErr: errRefused}
		m.begin(t)
		expect(t, "handles after a failed kill", len(m.handles), 1)
		m.killErr = nil
		m.advance(cleanupInterval)
		expect(t, "handles after the kill", len(m.handles), 0)
		expect(t, "messages", m.messages.count("ended work"), 1)
	})
}

func TestTheSweepReportsRepairsAndFailuresButNoOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := &maintenanceTest{sweepErr: errAway}
		m.begin(t)
		expect(t, "messages in an outage", m.messages.count("level="), 0)
		m.sweepErr = errRefused
		m.advance(sweepInterval)
		m.sweepErr = nil
		m.repairs = 2
		m.advance(sweepInterval)
		expect(t, "sweeps", m.sweeps, 3)
		expect(t, "failures", m.messages.count("the sweep failed"), 1)
		expect(t, "repairs", m.messages.count("jobs were stranded"), 1)
	})
}

func TestWorkIsAStrayOnlyIfTheStoreSaysThatItHasNoHandle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := &maintenanceTest{askErr: errAway}
		m.found = []body.Found{{Handle: job.Submission{Name: "wanted"}}, {Handle: job.Submission{Name: "stray"}}}
		m.begin(t)
		expect(t, "killed in an outage", m.killed, nil)
		m.askErr = nil
		m.advance(sweepInterval)
		expect(t, "killed after it", m.killed, []string{"stray"})
	})
}
