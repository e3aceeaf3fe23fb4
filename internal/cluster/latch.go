package cluster

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/go-zookeeper/zk"
)

// The latch is a line of places. Each is an ephemeral znode named NODEID-SEQUENCE, and the lowest sequence leads.

func nodeIDOf(place string) string { return place[:max(strings.LastIndexByte(place, '-'), 0)] }

func sequenceOf(place string) string { return place[strings.LastIndexByte(place, '-')+1:] }

// compete takes a place, and keeps checking it. It calls won once, on coming first.
func (c *candidacy) compete(ctx context.Context, won func()) error {
	own, err := c.enter()
	if err != nil {
		return err
	}
	c.entered = true
	checkInterval := min(c.answerTimeout()/4, 500*time.Millisecond)
	var leading bool
	var watched string
	var watchedChanged <-chan zk.Event
	for {
		askedAt := time.Now()
		ahead, err := c.placeAhead(own)
		if err := errors.Join(err, c.CheckHealth()); err != nil {
			return err
		}
		c.watchdog.Reset(c.answerTimeout() - time.Since(askedAt))
		switch {
		case ahead == "" && !leading:
			leading = true
			won()
		case ahead != "" && c.IsDown(ctx, nodeIDOf(ahead)):
			if err := c.remove(ahead); err != nil {
				return err
			}
			continue
		case ahead != "" && ahead != watched:
			// GetW rather than ExistsW, which would watch for ever for one that just went.
			name, _, changed, err := c.conn.GetW(path.Join(c.latch, ahead))
			if errors.Is(err, zk.ErrNoNode) {
				continue
			}
			if err != nil {
				return err
			}
			watched = ahead
			watchedChanged = changed
			c.Log.Info("standing by", "behind", string(name))
		}
		select {
		case <-ctx.Done():
			return nil
		case <-watchedChanged:
			watched = ""
			watchedChanged = nil
		case <-time.After(checkInterval):
		}
	}
}

// enter makes our place, and returns its name.
func (c *candidacy) enter() (string, error) {
	acl := zk.WorldACL(zk.PermAll)
	if c.Digest != "" {
		if err := c.conn.AddAuth("digest", []byte(c.Digest)); err != nil {
			return "", err
		}
		acl = zk.AuthACL(zk.PermAll)
	}
	create := func() (string, error) {
		return c.conn.Create(path.Join(c.latch, c.ID+"-"), []byte(c.Node), zk.FlagEphemeral|zk.FlagSequence, acl)
	}
	own, err := create()
	if errors.Is(err, zk.ErrNoNode) {
		if err := c.makePath(c.latch, acl); err != nil {
			return "", err
		}
		own, err = create()
	}
	return path.Base(own), err
}

// makePath starts from the deep end, since we may have no rights above the root.
func (c *candidacy) makePath(to string, acl []zk.ACL) error {
	_, err := c.conn.Create(to, nil, 0, acl)
	if errors.Is(err, zk.ErrNoNode) {
		if err := c.makePath(path.Dir(to), acl); err != nil {
			return err
		}
		_, err = c.conn.Create(to, nil, 0, acl)
	}
	if errors.Is(err, zk.ErrNodeExists) {
		return nil
	}
	return err
}

// placeAhead returns the place before own, or nothing if own is first. It removes the
// places of our earlier candidacies, so that nobody waits for them to expire.
func (c *candidacy) placeAhead(own string) (string, error) {
	places, _, err := c.conn.Children(c.latch)
	if err != nil {
		return "", err
	}
	slices.SortFunc(places, func(a, b string) int { return strings.Compare(sequenceOf(a), sequenceOf(b)) })
	position := slices.Index(places, own)
	if position < 0 {
		return "", errors.New("its place in the latch is gone")
	}
	ahead := ""
	for _, place := range places[:position] {
		if !strings.HasPrefix(place, c.ID+"-") {
			ahead = place
			continue
		}
		if err := c.remove(place); err != nil {
			return "", err
		}
	}
	return ahead, nil
}

// remove deletes a place, unless it is gone already.
func (c *candidacy) remove(place string) error {
	const anyVersion = -1
	err := c.conn.Delete(path.Join(c.latch, place), anyVersion)
	if errors.Is(err, zk.ErrNoNode) {
		return nil
	}
	return err
}
