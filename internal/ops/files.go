package ops

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"taierd/internal/access"
	"taierd/internal/apitypes"
	"taierd/internal/plan"
	"taierd/internal/reader"
	"taierd/internal/refusal"
	"taierd/internal/store"
	"taierd/internal/task"
)

// Upload stores content for an apply to name. It has no audit of its own, since it changes nothing until then.
func (o *Ops) Upload(ctx context.Context, by access.Caller, contents store.Contents) (apitypes.FileHashes, error) {
	if err := by.Authorize(access.Apply); err != nil {
		return apitypes.FileHashes{}, err
	}
	hashes := slices.AppendSeq([]task.FileHash{}, maps.Keys(contents))
	err := o.Store.Write(ctx, func(tx store.Tx) error {
		if err := tx.SaveFiles(ctx, contents); err != nil {
			return err
		}
		return tx.AddHolders(ctx, by.FileTeams(), hashes)
	})
	return apitypes.FileHashes{Hashes: hashes}, err
}

// checkFileLists checks each edited task against its list, and then calls use once for each list.
// That is nil if its content is not there.
func (o *Ops) checkFileLists(
	ctx context.Context, files *reader.FileComparer, apply *plan.Apply, use func(edits []plan.TaskEdit, list *task.FileList) error,
) error {
	var connections map[string]task.Engine
	if node := o.offered(); node != nil {
		connections = node.Connections
	}
	byList := apply.EditsByFiles()
	for _, hash := range slices.Sorted(maps.Keys(byList)) {
		list, err := files.List(ctx, hash)
		if err != nil {
			return err
		}
		for _, edit := range byList[hash] {
			if list == nil {
				break
			}
			if err := edit.CheckFiles(list, connections); err != nil {
				return task.Problems{{Message: fmt.Sprintf("task %q: %v", edit.Name, err)}}
			}
		}
		if err := use(byList[hash], list); err != nil {
			return err
		}
	}
	return nil
}

// keepFiles refuses an apply unless all the files of its new versions are stored, and keeps those from a purge.
func (o *Ops) keepFiles(ctx context.Context, tx store.ApplyTx, by access.Caller, apply *plan.Apply) error {
	sizes := map[task.FileHash]int64{}
	files := &reader.FileComparer{Store: tx.Reader, Teams: by.FileTeams()}
	return o.checkFileLists(ctx, files, apply, func(edits []plan.TaskEdit, list *task.FileList) error {
		edit := edits[0]
		notStored := func(what string) error {
			const text = "task %q: %s not stored, or purged after keep_files; apply the task from its task file"
			return refusal.Conflict(fmt.Sprintf(text, edit.Name, what))
		}
		if list == nil {
			return notStored("its files are")
		}
		var unknown []task.FileHash
		for _, file := range list.Files {
			if _, isKnown := sizes[file.Hash]; !isKnown {
				unknown = append(unknown, file.Hash)
			}
		}
		found, err := files.Sizes(ctx, unknown)
		if err != nil {
			return err
		}
		maps.Copy(sizes, found)
		for _, file := range list.Files {
			if size, isStored := sizes[file.Hash]; !isStored || size != file.Size {
				return notStored(fmt.Sprintf("its file %q is", list.AsWritten(file.Path)))
			}
		}
		return tx.KeepFileList(ctx, edit.FilesHash, list, apply.TeamsOf(edits))
	})
}

// previewFiles adds to a plan the files that change. Where many tasks share those, only the first shows them.
func (o *Ops) previewFiles(
	ctx context.Context, files *reader.FileComparer, viewOf func(name string) task.View, apply *plan.Apply, preview *apitypes.ApplyPlan,
) error {
	for hash, content := range files.Given {
		if task.HashOf(content) != hash {
			return refusal.Invalid(fmt.Sprintf("contents: %.80q is not the hash of its content", hash))
		}
	}
	if err := o.checkFileLists(ctx, files, apply, func([]plan.TaskEdit, *task.FileList) error { return nil }); err != nil {
		return err
	}
	edits := apply.FileEdits()
	shownBy := map[plan.FileEdit]string{}
	for i := range preview.Tasks {
		t := &preview.Tasks[i]
		edit, isEdited := edits[t.Name]
		if t.FilesAs = shownBy[edit]; !isEdited || t.FilesAs != "" {
			continue
		}
		shownBy[edit] = t.Name
		var err error
		if t.Files, err = files.Compare(ctx, viewOf(t.Name), edit.From, edit.To); err != nil {
			return err
		}
	}
	return nil
}
