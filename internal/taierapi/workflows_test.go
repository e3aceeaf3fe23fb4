package taierapi

import (
	"testing"

	"taierd/internal/job"
)

func TestWorkflowStatus(t *testing.T) {
	type parts = []job.Status
	tests := []struct {
		name  string
		own   job.Status
		parts parts
		want  job.Status
	}{
		{name: "no part has a job", own: job.Waiting, want: job.Waiting},
		{name: "all parts wait", own: job.Waiting, parts: parts{job.Waiting, job.Waiting}, want: job.Waiting},

		{name: "a part is queued", own: job.Waiting, parts: parts{job.Waiting, job.Queued}, want: job.Running},
		{name: "a part runs", own: job.Waiting, parts: parts{job.Waiting, job.Running}, want: job.Running},
		{name: "a part retries", own: job.Waiting, parts: parts{job.Waiting, job.Retrying}, want: job.Running},
		{name: "a part succeeded", own: job.Waiting, parts: parts{job.Succeeded, job.Waiting}, want: job.Running},
		{name: "a skipped part was not released", own: job.Waiting, parts: parts{job.Skipped}, want: job.Waiting},
		{name: "a blocked part was not released", own: job.Waiting, parts: parts{job.UpstreamFailed}, want: job.Waiting},

		{name: "failed is worst", own: job.UpstreamFailed, parts: parts{job.Frozen, job.Killed, job.Failed}, want: job.Failed},
		{name: "killed is worse than frozen", own: job.UpstreamFailed, parts: parts{job.Frozen, job.Killed}, want: job.Killed},
		{name: "frozen is worse than running", own: job.Waiting, parts: parts{job.Running, job.Frozen}, want: job.Frozen},
		{name: "a part failed while another runs", own: job.Waiting, parts: parts{job.Running, job.Failed}, want: job.Failed},

		{name: "its parent failed", own: job.UpstreamFailed, parts: parts{job.UpstreamFailed}, want: job.UpstreamFailed},
		{name: "blocked while a part runs", own: job.UpstreamFailed, parts: parts{job.Running}, want: job.UpstreamFailed},

		{name: "its own job is queued", own: job.Queued, parts: parts{job.Succeeded}, want: job.Queued},
		{name: "its own job succeeded", own: job.Succeeded, parts: parts{job.Failed}, want: job.Succeeded},
		{name: "its own job was killed", own: job.Killed, parts: parts{job.Failed}, want: job.Killed},
		{name: "its own job was skipped", own: job.Skipped, parts: parts{job.Frozen}, want: job.Skipped},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			if got := workflowStatus(test.own, test.parts); got != test.want {
				t.Errorf("workflowStatus(%s, %v) = %s, want %s", test.own, test.parts, got, test.want)
			}
		})
	}
}
