package sensor

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"taierd/internal/host/account"
	"taierd/internal/task"
	"taierd/internal/wait"
)

// maxPaths bounds the folders and the files that one pattern may fit.
const maxPaths = 10_000

// checkFiles finds the files that fit a pattern, with the rights of the task's user.
func (p *pass) checkFiles(ctx context.Context, pattern string) (none wait.Check, _ error) {
	user, err := p.users.get(p.Spec.RunAs, func() (*account.Account, error) { return p.Executor.UserOf(p.Spec) })
	if err != nil {
		return none, err
	}
	start := "/"
	if belowHome, inHome := strings.CutPrefix(pattern, "~/"); inHome {
		start = p.Folder("~", user)
		pattern = belowHome
	} else if !filepath.IsAbs(pattern) {
		start = p.Folder(p.Spec.Workdir, user)
	}
	paths, err := p.expand(ctx, user, start, pattern)
	if err != nil {
		return none, err
	}
	if len(paths) == 0 {
		return noFile, nil
	}

	call := diskCall{user: p.Spec.RunAs, path: strings.Join(paths, "\x00")}
	answer := p.reader.start(call, user, func(answer *diskAnswer) (err error) {
		answer.files, err = statFiles(paths)
		return err
	})
	if err := answer.await(ctx); err != nil {
		return none, err
	}
	return checkOfFiles(answer.files)
}

var noFile = wait.Check{Outcome: wait.NotYet, Found: "no file"}

// expand returns the paths that fit a pattern, as a shell does, but for a folder that cannot be read, which is an error.
// Some of them may not exist.
func (p *pass) expand(ctx context.Context, user *account.Account, start, pattern string) ([]string, error) {
	paths := []string{strings.TrimSuffix(start, "/")}
	for part := range strings.SplitSeq(pattern, "/") {
		if part == "" {
			continue
		}
		var next []string
		for _, folder := range paths {
			names, err := p.namesThatFit(ctx, user, folder+"/", task.Glob(part))
			if err != nil {
				return nil, err
			}
			for _, name := range names {
				next = append(next, folder+"/"+name)
			}
			if len(next) > maxPaths {
				return nil, errors.New("more than 10,000 paths fit, which is the limit; wait for a marker file instead")
			}
		}
		paths = next
	}
	return paths, nil
}

// namesThatFit leaves out hidden names, unless the pattern starts with a dot. Uploads often have those until they are whole.
func (p *pass) namesThatFit(ctx context.Context, user *account.Account, folder string, glob task.Glob) (fitting []string, _ error) {
	prefix, isWhole := glob.Literal()
	if isWhole {
		return []string{prefix}, nil
	}
	call := diskCall{user: p.Spec.RunAs, path: folder, listing: true}
	listing, _ := p.folders.get(call, func() (*diskAnswer, error) {
		return p.reader.start(call, user, func(answer *diskAnswer) (err error) {
			answer.names, err = p.listings.list(folder)
			return err
		}), nil
	})
	if err := listing.await(ctx); err != nil {
		return nil, err
	}
	first, _ := slices.BinarySearch(listing.names, prefix)
	for _, name := range listing.names[first:] {
		if !strings.HasPrefix(name, prefix) {
			break
		}
		fits, err := glob.Match(name)
		if err != nil {
			return nil, err
		}
		if fits && (prefix != "" || name[0] != '.') {
			fitting = append(fitting, name)
		}
	}
	return fitting, nil
}

func checkOfFiles(files []file) (check wait.Check, _ error) {
	if len(files) == 0 {
		return noFile, nil
	}
	fingerprint := sha256.New()
	for _, f := range files {
		if strings.Contains(f.path, "\n") || !utf8.ValidString(f.path) {
			return check, fmt.Errorf("the name %q cannot be a line of %s; rename that file", f.path, task.VarFiles)
		}
		fmt.Fprintln(fingerprint, f.path, f.size, f.modified.UnixNano(), f.changed.UnixNano())
		check.Files = append(check.Files, f.path)
		if f.changed.After(check.Changed) {
			check.Changed = f.changed
		}
	}
	check.Fingerprint = fmt.Sprintf("%.12x", fingerprint.Sum(nil))
	return check, nil
}
