package sensor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"taierd/internal/body"
	"taierd/internal/cycle"
	"taierd/internal/executor"
	"taierd/internal/host/account"
	"taierd/internal/job"
	"taierd/internal/secret"
	"taierd/internal/store"
	"taierd/internal/task"
	"taierd/internal/wait"
	"taierd/internal/words"
)

// Checks is a node's means to check conditions.
type Checks struct {
	Executor *executor.Executor
	Bodies   *body.Registry
	Secrets  *secret.Vault
	// Folder returns the whole path of a task's workdir, for one user.
	Folder func(workdir string, user *account.Account) string

	lanes    lanes
	reader   fileReader
	listings listings
}

// batch is the waits of one claim. They share what is read of users and folders.
type batch struct {
	*Checks
	store   *store.Store
	claimed time.Time // by the node's clock
	users   memo[string, *account.Account]
	folders memo[diskCall, *diskAnswer]
}

func (c *Checks) newBatch(db *store.Store) *batch {
	c.Secrets.Refresh()
	return &batch{Checks: c, store: db, claimed: time.Now()}
}

// pass is one look at a job's conditions.
type pass struct {
	*batch
	executor.Checked
	claim *store.WaitClaim
	wait  *wait.Wait
	// lack is why no check can be made on this node, if none can.
	lack error
}

// pass returns nil if the node was kept from making the checks, which says nothing of the conditions.
func (b *batch) pass(ctx context.Context, claim *store.WaitClaim) *wait.Standing {
	spec, err := claim.Spec()
	if err != nil {
		return new(wait.GiveUp("this node cannot read its stored task: " + err.Error()))
	}
	if spec, err = claim.Bind(spec); err != nil {
		return new(wait.GiveUp(err.Error()))
	}
	p := &pass{batch: b, claim: claim, Checked: executor.Checked{Spec: spec, Times: claim.Times}}
	p.ReadFiles = func(hashes []task.FileHash) (store.Contents, error) { return b.store.Files(ctx, hashes) }
	standing, err := p.run(ctx)
	if err == nil && ctx.Err() == nil {
		return &standing
	}
	if ctx.Err() == nil && !errors.Is(err, executor.ErrCheckLost) && !store.Unavailable(err) {
		return new(wait.GiveUp("its conditions cannot be checked: " + b.Secrets.Mask(err.Error())))
	}
	select { // or the wait would be claimed again and again
	case <-ctx.Done():
	case <-time.After(pollInterval):
	}
	return nil
}

// now reads the database's clock, as the node's own has carried it on since the claim.
func (p *pass) now() time.Time { return p.claim.Started.Add(time.Since(p.claimed)) }

func (p *pass) run(ctx context.Context) (none wait.Standing, err error) {
	if p.Spec.NeedsTimeline(p.claim.Scheduled) {
		if p.Times.Timeline, err = p.store.TimelineOfClaim(ctx, p.claim.Claim); err != nil {
			return none, err
		}
	}
	p.Variables = p.Spec.JobVariables(p.claim.ID, p.claim.Kind, p.Times)
	p.wait = wait.New(slices.Clone(p.Spec.Wait), p.claim.Progress, p.claim.Began, p.Spec.Timezone)
	p.wait.Skipped = p.claim.Skipped

	events, allSent, err := p.checkEvents(ctx)
	if err != nil {
		return none, err
	}
	// The other conditions may use the values that a missing event will bring.
	canCheck := allSent || p.Spec.Vars == nil || p.claim.Skipped
	if canCheck && p.Spec.Vars != nil {
		sources, err := p.valueSources(ctx, events)
		if err != nil {
			return none, err
		}
		values, lack := p.Spec.ResolveVars(sources)
		if lack != nil {
			return wait.GiveUp(p.Secrets.Mask(lack.Error())), nil
		}
		maps.Copy(p.Variables, values)
	}
	p.fillConditions()
	if canCheck {
		if err := p.checkOthers(ctx); err != nil { // some condition may then have no outcome to judge by
			return none, err
		}
	}
	return p.wait.Judge(), nil
}

func (p *pass) checkEvents(ctx context.Context) (events []task.EventValues, allSent bool, _ error) {
	allSent = true
	for i, typed := range p.Spec.Wait {
		if typed.Kind() != task.OnEvent {
			continue
		}
		c := p.Spec.Fill(typed, p.Times, p.Variables)
		event, err := p.store.FindEvent(ctx, c.Event, c.Key)
		if err != nil {
			return nil, false, err
		}
		check := wait.Check{Outcome: wait.NotYet, Found: "that it has not been sent"}
		if event != nil {
			check = wait.Check{Outcome: wait.Holds, Fingerprint: fmt.Sprint(event.ID, ".", event.Sends)}
			events = append(events, task.EventValues{Name: event.Name, Vars: event.Vars})
		}
		allSent = allSent && event != nil
		p.wait.Note(i, check, p.now())
	}
	return events, allSent, nil
}

func (p *pass) valueSources(ctx context.Context, events []task.EventValues) (task.ValueSources, error) {
	inputs, err := p.store.JobInputs(ctx, p.claim.Key)
	if err != nil {
		return task.ValueSources{}, err
	}
	inputs.Events = events
	return p.store.ValueSources(ctx, p.claim.Claim, p.Spec, inputs)
}

// fillConditions puts the job's values and secrets into its conditions, and words each with those masked.
func (p *pass) fillConditions() {
	p.Masker = p.Secrets.Masker(append(p.Spec.Credentials(), p.Variables.Credentials()...)...)
	var secrets map[string]string
	secrets, p.lack = p.Secrets.Read(p.Spec.Secrets)
	shown := maps.Clone(p.Variables)
	maps.Copy(p.Variables, secrets)
	for i, typed := range p.Spec.Wait {
		p.wait.Conditions[i] = p.Spec.Fill(typed, p.Times, p.Variables)
		described := p.wait.Conditions[i]
		if len(secrets) > 0 {
			described = p.Spec.Fill(typed, p.Times, shown)
		}
		p.wait.Progress[i].Condition = words.Line(p.Masker.Text(p.Spec.Describe(described, p.Times)))
	}
}

// checkOthers checks the conditions that are no events, those of one turn side by side.
func (p *pass) checkOthers(ctx context.Context) error {
	for {
		due := p.wait.ToCheck(p.now())
		if len(due) == 0 {
			return nil
		}
		checks := make([]wait.Check, len(due))
		failures := make([]error, len(due))
		var group sync.WaitGroup
		for n, i := range due[1:] {
			group.Go(func() { checks[n+1], failures[n+1] = p.check(ctx, i) })
		}
		checks[0], failures[0] = p.check(ctx, due[0])
		group.Wait()
		if err := errors.Join(failures...); err != nil {
			return err
		}
		for n, i := range due {
			checks[n].Found = p.Masker.Text(checks[n].Found)
			p.wait.Note(i, checks[n], p.now())
		}
	}
}

// check makes one check, when its lane has room, and cuts it off at its limit.
func (p *pass) check(ctx context.Context, i int) (wait.Check, error) {
	c := p.wait.Conditions[i]
	if p.lack != nil {
		return wait.Failed(p.lack), nil
	}
	leave, err := p.lanes.enter(ctx, c)
	if err != nil {
		return wait.Check{}, err
	}
	defer leave()
	limit := p.wait.Limit(i, p.now())
	cutOff := body.Stop{Outcome: job.OutcomeTimedOut, Cause: "it was cut off after " + cycle.Duration(limit).String()}
	ctx, cancel := context.WithTimeoutCause(ctx, limit, cutOff)
	defer cancel()

	var check wait.Check
	switch c.Kind() {
	case task.OnFile:
		check, err = p.checkFiles(ctx, c.File)
	case task.OnS3:
		check, err = p.checkObjects(ctx, c.S3)
	default:
		return p.Executor.Check(ctx, c, p.Checked)
	}
	if err != nil {
		return wait.Failed(cmp.Or(context.Cause(ctx), err)), nil
	}
	return check, nil
}
