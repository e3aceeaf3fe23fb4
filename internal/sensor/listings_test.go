package sensor

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"taierd/internal/host/disk"
)

func TestAListingIsUsedAgainOnlyWhileItIsRecentAndItsFolderUnchanged(t *testing.T) {
	folder := t.TempDir()
	if err := os.WriteFile(filepath.Join(folder, "new"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	info, err := os.Stat(folder)
	if err != nil {
		t.Fatal(err)
	}
	changed := disk.ChangeTime(info)
	stillRecent := time.Now().Add(time.Hour)
	for name, c := range map[string]struct {
		changed, readAt time.Time
		want            string
	}{
		"unchanged":   {changed, stillRecent, "kept"},
		"changed":     {changed.Add(-time.Nanosecond), stillRecent, "new"},
		"from before": {changed, time.Now().Add(-2 * listingLife), "new"},
	} {
		var l listings
		l.keep(folder, listing{names: []string{"kept"}, changed: c.changed, readAt: c.readAt})
		if names, err := l.list(folder); err != nil || !slices.Equal(names, []string{c.want}) {
			t.Errorf("%s: got %v, %v", name, names, err)
		}
	}
}
