package explain

import (
	"errors"
	"strings"
	"testing"
	"time"

	"taierd/internal/cycle"
	"taierd/internal/refusal"
)

func TestWhichNodesCanRunBesideEachOther(t *testing.T) {
	member := Member{Name: "a", Folder: "folder-a", Election: "/prod"}
	for name, c := range map[string]struct {
		joining  Member
		conflict string
	}{
		"another name and folder under one root can": {joining: Member{Name: "b", Folder: "folder-b", Election: "/prod"}},
		"a copy of a data folder cannot": {
			joining:  member,
			conflict: `node "a" is running on a copy of this data folder, and each node needs its own; delete node.id in the copy`,
		},
		"a node without ZooKeeper cannot": {
			joining:  Member{Name: "b", Folder: "folder-b"},
			conflict: `node "a" is using this database, and nodes can share one only if all have --zookeeper`,
		},
		"a node of the same name cannot": {
			joining:  Member{Name: "a", Folder: "folder-b", Election: "/prod"},
			conflict: `the name "a" is in use by a node with another data folder; choose another with --node`,
		},
		"a node under another root cannot": {
			joining:  Member{Name: "b", Folder: "folder-b", Election: "/test"},
			conflict: `node "a" elects under the ZooKeeper root /prod, not /test, and all must use the same`,
		},
	} {
		var want error
		if c.conflict != "" {
			want = refusal.Conflict(c.conflict + ". If that node is dead, its lease runs out in 5s")
		}
		if got := JoinConflict(member, c.joining, 4200*time.Millisecond); !errors.Is(got, want) {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}

func TestALeaseThatHasRunOutShowsNoNegativeTime(t *testing.T) {
	if err := JoinConflict(Member{}, Member{}, -time.Minute); !strings.HasSuffix(err.Error(), "runs out in 1s") {
		t.Errorf("got %v", err)
	}
}

func TestANodeMustAgreeWithTheClustersFirstStart(t *testing.T) {
	berlin, err := cycle.LoadZone("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct {
		stored, given Cluster
		want          string
	}{
		"it may give the same zone": {stored: Cluster{Zone: berlin}, given: Cluster{Zone: berlin}},
		"it may leave the zone out": {stored: Cluster{Zone: berlin}},
		"it may not give another zone": {
			stored: Cluster{Zone: berlin}, given: Cluster{Zone: cycle.UTC},
			want: "the cluster's time zone is Europe/Berlin, not UTC; " +
				"it is fixed at first start, so leave the setting out, and give tasks their own timezone",
		},
		"a shadow may join a shadow": {stored: Cluster{Shadow: true}, given: Cluster{Shadow: true}},
		"a real node may not join a shadow": {
			stored: Cluster{Shadow: true},
			want: "this database is a shadow's, whose jobs succeeded without running; " +
				"give --shadow, or run for real on a new database or data folder",
		},
		"a shadow may not join a real cluster": {
			given: Cluster{Shadow: true},
			want: "this database is a real cluster's, whose jobs a shadow would pass as done; " +
				"give the shadow a database or data folder of its own",
		},
	} {
		got := ""
		if err := SettingsConflict(c.stored, c.given); err != nil {
			got = err.Error()
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
