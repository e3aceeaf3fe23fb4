package main

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
)

type nothing struct{}

func (nothing) Kind() string { return "nothing" }

// riverRate has River work off jobs that are already in its table.
func riverRate(s *site, jobs int) float64 {
	ctx, quiet := context.Background(), slog.New(slog.DiscardHandler)
	pool := must(pgxpool.New(ctx, s.url+"&pool_max_conns=20"))
	defer pool.Close()
	driver := riverpgxv5.New(pool)
	must(must(rivermigrate.New(driver, &rivermigrate.Config{Logger: quiet})).Migrate(ctx, rivermigrate.DirectionUp, nil))
	defer s.exec(`TRUNCATE river_job`)

	var worked atomic.Int64
	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(func(context.Context, *river.Job[nothing]) error { worked.Add(1); return nil }))
	client := must(river.NewClient(driver, &river.Config{
		Queues: map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 2000}}, Workers: workers, Logger: quiet,
		FetchCooldown: 2 * time.Millisecond, FetchPollInterval: 20 * time.Millisecond,
	}))
	batch := make([]river.InsertManyParams, jobs)
	for i := range batch {
		batch[i].Args = nothing{}
	}
	must(client.InsertManyFast(ctx, batch))
	s.exec(`ANALYZE river_job`)
	s.exec(`CHECKPOINT`)
	check(client.Start(ctx))
	await(func() bool { return worked.Load() >= int64(jobs) })
	check(client.Stop(ctx))
	return query[float64](s,
		`SELECT count(*) / extract(epoch FROM max(finalized_at) - min(attempted_at)) FROM river_job WHERE state = 'completed'`)
}
