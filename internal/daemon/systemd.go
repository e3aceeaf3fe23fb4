package daemon

import (
	"context"
	"fmt"
	"time"

	systemd "github.com/coreos/go-systemd/v22/daemon"
)

// notify does nothing unless systemd started us. If it fails, systemd's own timeouts act.
func notify(state string) { _, _ = systemd.SdNotify(false, state) }

func notifyReady() { notify(systemd.SdNotifyReady) }

// notifyAlive feeds the watchdog, with or without a database: a restart would not bring that back.
func notifyAlive() { notify(systemd.SdNotifyWatchdog) }

// feedWatchdog keeps systemd's watchdog fed during a start, since the watchdog keeps running through a restart.
func feedWatchdog(ctx context.Context) (stop func()) {
	ctx, stop = context.WithCancel(ctx)
	go func() {
		for ctx.Err() == nil {
			notifyAlive()
			pause(ctx, time.Second, nil)
		}
	}()
	return stop
}

func notifyReloading() { notify(systemd.SdNotifyReloading) }

// notifyStopping asks for the time to drain, so that the unit need not repeat the setting.
func notifyStopping(drain time.Duration) {
	const closeDatabase = time.Minute
	notify(fmt.Sprintf("%s\nEXTEND_TIMEOUT_USEC=%d", systemd.SdNotifyStopping, (drain + closeDatabase).Microseconds()))
}
