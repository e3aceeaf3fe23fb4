package store

import (
	"context"

	"taierd/internal/cycle"
	"taierd/internal/explain"
)

// clusterSettings are fixed at the cluster's first start. Init reads them.
type clusterSettings struct {
	id       string
	zone     cycle.Zone
	firstDay cycle.Day
	shadow   bool
}

// Init records at first start the cluster's zone, UTC if zone is unset, and whether it is
// a shadow. Every later start must agree.
func (s *Store) Init(ctx context.Context, zone cycle.Zone, shadow bool) error {
	now, err := s.Now(ctx)
	if err != nil {
		return err
	}
	err = s.exec(ctx, "recording the cluster", `
		INSERT INTO schedule_cluster (timezone, first_day, shadow) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`,
		zone.String(), date(zone.Day(now)), shadow)
	if err != nil {
		return err
	}
	stored := s.cluster
	err = s.db.QueryRow(ctx, `
		SELECT id || '.' || (SELECT oid FROM pg_database WHERE datname = current_database()), timezone, first_day, shadow
		FROM schedule_cluster`).Scan(&stored.id, zoneName{&stored.zone}, (*date)(&stored.firstDay), &stored.shadow)
	if err != nil {
		return wrap("reading the cluster", err)
	}
	return explain.SettingsConflict(explain.Cluster{Zone: stored.zone, Shadow: stored.shadow}, explain.Cluster{Zone: zone, Shadow: shadow})
}

// Shadow reports whether the cluster's jobs succeed without running.
func (r Reader) Shadow() bool { return r.cluster.shadow }

// Fresh reports whether Init has never run.
func (s *Store) Fresh(ctx context.Context) (fresh bool, err error) {
	err = s.main.QueryRow(ctx, `SELECT NOT EXISTS (SELECT FROM schedule_cluster)`).Scan(&fresh)
	return fresh, err
}

// ClusterID tells this database's cluster from others that share its ZooKeeper,
// such as one on a restored dump of it.
func (r Reader) ClusterID() string { return r.cluster.id }
