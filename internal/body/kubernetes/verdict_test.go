package kubernetes

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"taierd/internal/body"
)

// These are the states that a real kubelet reports, and the stand-in of the other tests does not.
func TestAPodIsJudgedByWhatHappenedToItsContainer(t *testing.T) {
	const success = `"containerStatuses": [{"name": "job", "state": {"terminated": {"exitCode": 0, "finishedAt": "2027-03-01T12:00:05Z"}}}]`
	withState := func(state string) string {
		return `{"status": {"containerStatuses": [{"name": "job", "state": ` + state + `}]}}`
	}
	for _, c := range []struct{ pod, want string }{
		{`{"status": {` + success + `}}`, "ended: <nil>"},
		{`{"metadata": {"deletionTimestamp": "2027-03-01T12:10:00Z"}, "status": {` + success + `}}`, "ended: <nil>"},
		{
			`{"metadata": {"deletionTimestamp": "2027-03-01T12:00:30Z", "deletionGracePeriodSeconds": 30}, "status": {` + success + `}}`,
			"ended: its pod was stopped by someone else",
		},
		{
			`{"status": {"reason": "Evicted", "message": "The node was low on memory.", ` + success + `}}`,
			"ended: its pod was stopped: The node was low on memory.",
		},
		{
			`{"status": {"conditions": [{"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"}], ` + success + `}}`,
			"ended: its pod was stopped: PreemptionByScheduler",
		},
		{
			`{"status": {"phase": "Failed", "message": "Pod was rejected: OutOfcpu"}}`,
			"ended: its pod has failed: Pod was rejected: OutOfcpu",
		},

		{withState(`{"terminated": {"exitCode": 137, "reason": "OOMKilled"}}`), "ended: exit code 137: it ran out of memory"},
		{withState(`{"terminated": {"exitCode": 137, "reason": "Error"}}`), "ended: exit code 137: it was killed by SIGKILL"},
		{
			withState(`{"terminated": {"exitCode": 128, "reason": "StartError", "message": "no such file"}}`),
			"ended: it could not start: no such file",
		},
		{
			withState(`{"waiting": {"reason": "InvalidImageName", "message": "bad"}}`),
			"ended: it could not start: its image cannot be used: bad",
		},
		{
			withState(`{"waiting": {"reason": "ImagePullBackOff", "message": "i/o timeout"}}`),
			"waits: its image cannot be pulled: i/o timeout",
		},
		{withState(`{"waiting": {"reason": "ContainerCreating"}}`), "waits: its pod is starting"},
	} {
		seen := sighting{pod: seenObject{exists: true}}
		if err := json.Unmarshal([]byte(c.pod), &seen.pod.Object); err != nil {
			t.Fatal(err)
		}
		now := judge(seen, "job")
		got := "waits: " + now.waiting
		if now.ended {
			got = fmt.Sprint("ended: ", now.err)
		}
		if !strings.HasPrefix(got, c.want) {
			t.Errorf("%s: got %q, want %q", c.pod, got, c.want)
		}
	}
}

func TestAFullQuotaIsWaitedFor(t *testing.T) {
	var seen sighting
	seen.warning.Reason = "FailedCreate"
	seen.warning.Message = `Error creating: pods "a" is forbidden: exceeded quota: nightly`
	if now := judge(seen, "job"); now.ended || now.waiting != `its pod is refused: pods "a" is forbidden: exceeded quota: nightly` {
		t.Errorf("got %+v", now)
	}
}

func TestAJobWhosePodIsGoneHasAnUnknownOutcome(t *testing.T) {
	for _, condition := range []string{"Complete", "Failed"} {
		seen := sighting{job: seenObject{exists: true}}
		status := `{"conditions": [{"type": "` + condition + `", "status": "True"}]}`
		if err := json.Unmarshal([]byte(status), &seen.job.Status); err != nil {
			t.Fatal(err)
		}
		now := judge(seen, "job")
		if _, isUnknown := errors.AsType[body.UnknownOutcome](now.err); !now.ended || !isUnknown {
			t.Errorf("%s: got %+v", condition, now)
		}
	}
}
