package plan

import (
	"fmt"

	"taierd/internal/apitypes"
	"taierd/internal/refusal"
	"taierd/internal/task"
)

// checkRevision refuses an apply whose plan is out of date. Where several teams or sources apply, each one's applies
// would keep refusing the others', so there only what concerns this one counts.
func (a *Apply) checkRevision() error {
	planned := a.given.IfRevision
	if planned == nil || *planned == a.Catalog.Revision {
		return nil
	}
	isShared := !a.teamsBefore.IsEmpty() || a.Source() != ""
	if isShared && *planned < a.Catalog.Revision && !a.hasChangedSince(*planned) {
		return nil
	}
	const text = "the tasks have changed since the plan: it saw revision %d, and the newest is %d; plan again"
	return refusal.Conflict(fmt.Sprintf(text, *planned, a.Catalog.Revision))
}

// hasChangedSince looks at all that the apply defines, and at the caller's other tasks of its sources.
func (a *Apply) hasChangedSince(planned apitypes.Revision) bool {
	names, sources := map[string]bool{}, map[string]bool{}
	for i := range a.given.Tasks {
		t := &a.given.Tasks[i]
		names[task.Name(t.Name)] = true
		names[task.Name(t.RenamedFrom)] = true
		sources[t.Source] = true
	}
	for name, t := range a.Catalog.Tasks {
		isOfSource := sources[t.Source] || prunes(a.given, t.Source)
		if t.Revision > planned && (names[name] || isOfSource && a.context.Owned.Has(name)) {
			return true
		}
	}

	var newest apitypes.Revision
	for _, queue := range a.given.Queues {
		newest = max(newest, a.Catalog.Queues[task.Name(queue.Name)].Revision)
	}
	for _, calendar := range a.given.Calendars {
		newest = max(newest, a.Catalog.Calendars[task.Name(calendar.Name)].Revision)
	}
	for _, team := range a.Catalog.Teams {
		if a.definesTeam(team.Name) || a.prunesTeam(team.Team) {
			newest = max(newest, team.Revision)
		}
	}
	return newest > planned
}
