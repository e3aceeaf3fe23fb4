package dealer

import (
	"context"
	"time"

	"taierd/internal/store"
)

// foldLimit is how many endings go with a round. More are recorded beside the next one, on another core.
const foldLimit = 200

// record stores the endings that should not wait for a round, or all, and reports whether any has been stored since it last ran.
func (d *JobDealer) record(ctx context.Context, all bool) (recorded bool, _ error) {
	if d.recording != nil && (all || len(d.endings) > maxOpen || len(d.recordErr) > 0) {
		batch, err := d.recording, <-d.recordErr
		if d.recording = nil; err != nil {
			d.endings = append(batch, d.endings...)
			return false, err
		}
		d.forget(batch)
		recorded = true
	}
	for len(d.ended) > 0 {
		d.endings = append(d.endings, <-d.ended)
	}
	switch batch := d.endings; {
	case all && len(batch) > 0:
		if err := d.Store.Finish(ctx, batch); err != nil {
			return recorded, err
		}
		d.endings = nil
		d.forget(batch)
		return true, nil
	case len(batch) > foldLimit && d.recording == nil:
		d.recording, d.endings = batch, nil
		d.workers.Go(func() {
			d.recordErr <- d.Store.Finish(ctx, batch)
			select {
			case d.recorded <- struct{}{}:
			default:
			}
		})
	}
	return recorded, nil
}

// forget is for endings that have been stored.
func (d *JobDealer) forget(endings []store.Completion) {
	for _, e := range endings {
		if d.release(e.Attempt); d.running[e.Attempt].staged && len(d.tidier) == 0 {
			d.tidier <- struct{}{}
		}
		delete(d.running, e.Attempt)
		d.Count(e.Outcome)
	}
	if d.due = (time.Time{}); d.stages.offered {
		d.stages.due = time.Time{}
	}
}

// linger waits a moment for more endings while work is in line for every slot.
// A round costs as much for one job as for a dozen, and takes that from the commands' cores.
func (d *JobDealer) linger() {
	if d.wanting == nil && !d.stages.offered || d.free() > 0 {
		return
	}
	for limit := time.After(lingerTime); len(d.endings)+len(d.stages.endings) < d.Slots/2; {
		select {
		case e := <-d.ended:
			d.endings = append(d.endings, e)
		case change := <-d.stages.news:
			d.stages.hear(change)
		case <-limit:
			return
		}
	}
}
