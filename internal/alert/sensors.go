package alert

import (
	"context"
	"fmt"
	"time"

	"taierd/internal/access"
	"taierd/internal/apitypes"
	"taierd/internal/job"
	"taierd/internal/store"
	"taierd/internal/wait"
)

// watchSensors tells of the jobs whose checks keep ending in errors. They would otherwise fail only at their timeouts.
func (w *Watcher) watchSensors(ctx context.Context, now time.Time) error {
	sensors, err := w.Store.UntoldFailingSensors(ctx, now, w.Repeat, incidentsPerPass)
	if err != nil {
		return err
	}
	for _, sensor := range sensors {
		a := sensorAlert(sensor).to(sensor.Topic, sensor.Channels)
		w.addOutline(&a, sensor.Job.Task, sensor.Channels, func() *draft {
			outline := sensor
			outline.Reason = access.ReasonForOthers(job.ReasonSensor, sensor.Reason)
			return sensorAlert(outline)
		})
		if err := w.addNotes(ctx, &a, sensor.Job.Task, sensor.Channels); err != nil {
			return err
		}
		if err := w.Store.Raise(ctx, w.finish(a, now)); err != nil {
			return err
		}
	}
	return nil
}

func sensorAlert(sensor store.FailingSensor) *draft {
	d := &draft{Alert: apitypes.Alert{
		Key: fmt.Sprintf("sensor_error-%d-%d", sensor.Job.ID, sensor.Since.Unix()), Event: apitypes.SensorError,
		Title: sensor.Job.Name() + " cannot check what it waits for", Job: &sensor.Job,
	}}
	d.say("It is %s.", sensor.Reason)
	d.say("That is %d errors in a row, or more. Checks go on until its wait times out.", wait.ErrorsForAlert)
	d.sayOwner(sensor.Owner)
	d.say("\n`taierd why %d` shows what the last one found.", sensor.Job.ID)
	return d
}
