package joblog

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"testing"
	"time"

	"taierd/internal/access"
	"taierd/internal/cycle"
	"taierd/internal/job"
	"taierd/internal/reader"
	"taierd/internal/secret"
	"taierd/internal/store"
	"taierd/internal/testkit/pgtest"
)

// However output is cut up, and whichever flushes fail before or after their
// commit, the stored log is its head and its tail. This checks the buffer against
// the store's SQL, so it is the one test here that needs a database.
func TestStoredLogIsHeadMarkAndTail(t *testing.T) {
	server, err := pgtest.Start()
	pgtest.Check(t, err)
	t.Cleanup(server.Stop)
	db, err := store.Open(t.Context(), server.Database(t).URL)
	pgtest.Check(t, err)
	defer db.Close()
	_, err = db.Migrate(t.Context(), func() {})
	pgtest.Check(t, err)
	pgtest.Check(t, db.Init(t.Context(), cycle.UTC, false))
	_, err = db.BeginPass(t.Context(), 0, 0)
	pgtest.Check(t, err)

	secrets, err := secret.Open(nil)
	pgtest.Check(t, err)
	logs := reader.Source{Store: db, Secrets: secrets}.For(access.Daemon)

	source := rand.NewChaCha8([32]byte{})
	random := rand.New(source)
	for n := range 60 {
		attempt := store.Attempt{Number: n}
		keep := []int{10, 5000, chunkBytes + 7}[n%3]
		output := make([]byte, []int{keep, 2 * keep, 2*keep + 1, random.IntN(6 * keep)}[n%4])
		_, _ = source.Read(output)
		c := &buffer{keep: int64(keep)}
		write := func(chunks []job.LogChunk, drop job.LogSpan) error {
			return db.WriteLog(t.Context(), store.Log{Attempt: attempt}, chunks, drop)
		}
		for rest := output; len(rest) > 0; {
			written := min(len(rest), 1+random.IntN(keep))
			c.add(rest[:written])
			rest = rest[written:]
			switch random.IntN(5) {
			case 0:
				pgtest.Check(t, c.flush(write))
			case 1:
				_ = c.flush(func([]job.LogChunk, job.LogSpan) error { return os.ErrClosed })
			case 2:
				_ = c.flush(func(chunks []job.LogChunk, drop job.LogSpan) error {
					return errors.Join(write(chunks, drop), os.ErrClosed)
				})
			}
		}
		pgtest.Check(t, c.finish(write))
		want := output
		if left := len(output) - 2*keep; left > 0 {
			want = fmt.Appendf(nil, "%s\n[taierd: %d bytes left out]\n%s", output[:keep], left, output[keep+left:])
		}
		got, next, err := logs.ReadLog(t.Context(), reader.Log{Stored: store.Log{Attempt: attempt}}, 0)
		if err != nil || !bytes.Equal(got, want) || next != int64(len(output)) {
			t.Fatalf("case %d: %d bytes with keep %d read back as %d, up to %d: %v", n, len(output), keep, len(got), next, err)
		}
	}
}

func TestAFloodStoresNoMoreForLastingLonger(t *testing.T) {
	const keep = 64 << 10
	c := &buffer{keep: keep}
	var stored int
	var newest int64
	write := func(chunks []job.LogChunk, _ job.LogSpan) error {
		for _, chunk := range chunks {
			stored += len(chunk.Data)
			newest = endOf(chunk)
		}
		return nil
	}
	output := make([]byte, 200)
	for elapsed := time.Duration(0); elapsed < 10*24*time.Hour; elapsed += FlushInterval {
		c.add(output)
		pgtest.Check(t, c.flush(write))
		if behind := time.Duration((c.total-newest)/200) * FlushInterval; elapsed == time.Hour && behind > 2*time.Minute {
			t.Errorf("after an hour, a follower is %s behind", behind)
		}
	}
	pgtest.Check(t, c.finish(write))
	if stored > 4*keep {
		t.Errorf("it stored %d bytes, for a head and a tail of %d each", stored, keep)
	}
}
