package postgres

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"
	"strconv"
	"syscall"
	"time"
)

// openFolder makes and locks the server's folder, and says whom to run it as.
func openFolder(ctx context.Context, dir string) (*os.File, *syscall.Credential, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, nil, err
	}
	folder, err := os.Open(dir)
	if err != nil {
		return nil, nil, err
	}
	account, err := chooseAccount(folder)
	if err != nil {
		return nil, nil, errors.Join(err, folder.Close())
	}
	if err := awaitLock(ctx, folder); err != nil {
		return nil, nil, errors.Join(err, folder.Close())
	}
	return folder, account, nil
}

// chooseAccount returns the account to run PostgreSQL as, or nil for our own. PostgreSQL refuses to run as root.
// So root runs it as the folder's owner, and first gives a folder of its own to an unprivileged user.
func chooseAccount(folder *os.File) (*syscall.Credential, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}
	var stat syscall.Stat_t
	if err := syscall.Fstat(int(folder.Fd()), &stat); err != nil {
		return nil, err
	}
	if stat.Uid != 0 {
		return &syscall.Credential{Uid: stat.Uid, Gid: stat.Gid}, nil
	}
	for _, name := range []string{"postgres", "nobody"} {
		account, err := user.Lookup(name)
		if err != nil {
			continue
		}
		uid, _ := strconv.Atoi(account.Uid)
		gid, _ := strconv.Atoi(account.Gid)
		if err := folder.Chown(uid, gid); err != nil {
			return nil, err
		}
		return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, nil
	}
	return nil, errors.New("the embedded PostgreSQL cannot run as root, and there is no user postgres or nobody")
}

// awaitLock waits for the PostgreSQL of a daemon that was killed to finish
// shutting down. Each of its processes inherited the lock.
func awaitLock(ctx context.Context, folder *os.File) error {
	stillRunning := fmt.Errorf("an earlier PostgreSQL is still running in %s", folder.Name())
	ctx, cancel := context.WithTimeoutCause(ctx, 2*time.Minute, stillRunning)
	defer cancel()
	for {
		err := syscall.Flock(int(folder.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(pollInterval):
		}
	}
}
