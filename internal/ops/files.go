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
	err := o.Store.Write(ctx, func(tx store.Tx) error { return tx.SaveFiles(ctx, contents) })
	return apitypes.FileHashes{Hashes: slices.AppendSeq([]task.FileHash{}, maps.Keys(contents))}, err
}

// checkFileLists checks each edited task against its list, and then calls use once for each list.
// That is nil if its content is not there.
func (o *Ops) checkFileLists(
	ctx context.Context, files *reader.FileComparer, apply *plan.Apply, use func(edit plan.TaskEdit, list *task.FileList) error,
) error {
	var connections map[string]task.Engine
	if o.Node != nil {
		connections = o.Node.Connections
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
		if err := use(byList[hash][0], list); err != nil {
			return err
		}
	}
	return nil
}

// keepFiles refuses an apply unless all the files of its new versions are stored, and keeps those from a purge.
func (o *Ops) keepFiles(ctx context.Context, tx store.ApplyTx, apply *plan.Apply) error {
	sizes := map[task.FileHash]int64{}
	return o.checkFileLists(ctx, &reader.FileComparer{Store: tx.Reader}, apply, func(edit plan.TaskEdit, list *task.FileList) error {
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
		found, err := tx.FileSizes(ctx, unknown)
		if err != nil {
			return err
		}
		maps.Copy(sizes, found)
		for _, file := range list.Files {
			if size, isStored := sizes[file.Hash]; !isStored || size != file.Size {
				return notStored(fmt.Sprintf("its file %q is", list.AsWritten(file.Path)))
			}
		}
		return tx.KeepFileList(ctx, edit.FilesHash, list)
	})
}

// previewFiles adds to a plan the files that change. Where many tasks share those, only the first shows them.
func (o *Ops) previewFiles(ctx context.Context, files *reader.FileComparer, apply *plan.Apply, preview *apitypes.ApplyPlan) error {
	for hash, content := range files.Given {
		if task.HashOf(content) != hash {
			return refusal.Invalid(fmt.Sprintf("contents: %.80q is not the hash of its content", hash))
		}
	}
	if err := o.checkFileLists(ctx, files, apply, func(plan.TaskEdit, *task.FileList) error { return nil }); err != nil {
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
		if t.Files, err = files.Compare(ctx, edit.From, edit.To); err != nil {
			return err
		}
	}
	return nil
}
