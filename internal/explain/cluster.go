package explain

import (
	"errors"
	"fmt"
	"time"

	"taierd/internal/cycle"
	"taierd/internal/refusal"
)

// Member is a node of the cluster, or one that asks to join.
type Member struct {
	Name     string
	Folder   string // the id in its data folder
	Election string // its root in ZooKeeper, or empty for a node that must be the only one
}

// JoinConflict says why a node cannot run beside a member, whose lease has some time left. It returns nil if it can.
func JoinConflict(member, joining Member, leaseLeft time.Duration) error {
	var conflict string
	switch {
	case member.Folder == joining.Folder:
		conflict = fmt.Sprintf("node %q is running on a copy of this data folder, and each node needs its own; "+
			"delete node.id in the copy", member.Name)
	case member.Election == "" || joining.Election == "":
		conflict = fmt.Sprintf("node %q is using this database, and nodes can share one only if all have --zookeeper",
			member.Name)
	case member.Name == joining.Name:
		conflict = fmt.Sprintf("the name %q is in use by a node with another data folder; choose another with --node",
			member.Name)
	case member.Election != joining.Election:
		conflict = fmt.Sprintf("node %q elects under the ZooKeeper root %s, not %s, and all must use the same",
			member.Name, member.Election, joining.Election)
	default:
		return nil
	}
	roundedUp := max(leaseLeft, 0).Truncate(time.Second) + time.Second
	return refusal.Conflict(fmt.Sprintf("%s. If that node is dead, its lease runs out in %s", conflict, roundedUp))
}

// Cluster is the settings that are fixed at a cluster's first start.
type Cluster struct {
	Zone   cycle.Zone // a node may leave it unset
	Shadow bool
}

// SettingsConflict says why a node's settings do not suit the stored cluster. It returns nil if they do.
func SettingsConflict(stored, given Cluster) error {
	switch {
	case stored.Shadow && !given.Shadow:
		return errors.New("this database is a shadow's, whose jobs succeeded without running; " +
			"give --shadow, or run for real on a new database or data folder")
	case given.Shadow && !stored.Shadow:
		return errors.New("this database is a real cluster's, whose jobs a shadow would pass as done; " +
			"give the shadow a database or data folder of its own")
	case !given.Zone.IsZero() && given.Zone != stored.Zone:
		return fmt.Errorf("the cluster's time zone is %s, not %s; "+
			"it is fixed at first start, so leave the setting out, and give tasks their own timezone", stored.Zone, given.Zone)
	}
	return nil
}
