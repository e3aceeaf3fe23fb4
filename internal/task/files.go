package task

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
)

// FileHash names some content, by its SHA-256 in hex.
type FileHash string

// HashOf returns the name of some content.
func HashOf(content []byte) FileHash {
	sum := sha256.Sum256(content)
	return FileHash(hex.EncodeToString(sum[:]))
}

var fileHashPattern = regexp.MustCompile(`^[0-9a-f]{64}$`)

// IsValid reports whether it has the form of one.
func (h FileHash) IsValid() bool { return fileHashPattern.MatchString(string(h)) }

// FileList is the files that travel with a version of a task. It is stored as content itself, and the task holds its hash.
type FileList struct {
	// Start is the folder of the task file, from the top folder of the copy.
	Start string `json:"start"`
	Files []File `json:"files"` // in the order of their paths
}

// File is one of a FileList. It is always a plain file, so that nothing in a copy leads out of it.
type File struct {
	Path       string   `json:"path"` // from the top folder
	Hash       FileHash `json:"hash"`
	Size       int64    `json:"size"`
	Executable bool     `json:"executable,omitempty"`
}

// Mode returns the permissions of a copy of the file.
func (f File) Mode() fs.FileMode {
	if f.Executable {
		return 0o755
	}
	return 0o644
}

// The errors of a task's files that are past a limit.
var (
	ErrTooManyFiles  = errors.New("there are more than 20,000 files, which is the limit of one task")
	ErrFilesTooLarge = errors.New("they are larger than 64 MiB together, which is the limit of one task")
)

// Encode returns the list's content.
func (l *FileList) Encode() []byte {
	content, _ := json.Marshal(l) // it always can be
	return content
}

// DecodeFileList refuses a list that could not be written out within its top folder.
func DecodeFileList(content []byte) (*FileList, error) {
	const longestEntry = 2 * maxPathBytes
	if len(content) > MaxFiles*longestEntry || bytes.Count(content, []byte(`{"`)) > 2*MaxFiles {
		return nil, ErrTooManyFiles
	}
	var list FileList
	if err := json.Unmarshal(content, &list); err != nil {
		return nil, errors.New("it is not a list of files")
	}
	return &list, list.Check()
}

// Check returns the first thing that is wrong with the list.
func (l *FileList) Check() error {
	if len(l.Files) > MaxFiles {
		return ErrTooManyFiles
	}
	if err := checkFilePath(l.Start); err != nil {
		return err
	}
	var total int64
	for i, file := range l.Files {
		if err := checkFilePath(file.Path); err != nil {
			return err
		}
		if i > 0 && file.Path <= l.Files[i-1].Path {
			return fmt.Errorf("%.200q is listed twice, or out of order", file.Path)
		}
		if !file.Hash.IsValid() || file.Size < 0 {
			return fmt.Errorf("%.200q has no valid hash and size", file.Path)
		}
		if total += min(file.Size, MaxFilesBytes+1); total > MaxFilesBytes {
			return ErrFilesTooLarge
		}
	}
	folders := l.Folders()
	for _, file := range l.Files {
		if _, isFolder := slices.BinarySearch(folders, file.Path); isFolder || file.Path == "." {
			return fmt.Errorf("%.200q is both a file and a folder", file.Path)
		}
	}
	return nil
}

func checkFilePath(name string) error {
	const longestName = 255
	isLong := func(part string) bool { return len(part) > longestName }
	switch {
	case !fs.ValidPath(name) || !isText(name):
		return fmt.Errorf("%.200q is not a path below the top folder, in UTF-8", name)
	case len(name) > maxPathBytes || slices.ContainsFunc(strings.Split(name, "/"), isLong):
		return fmt.Errorf("%.200q is longer than 1,000 bytes, or has a name of over 255, which are the limits", name)
	}
	return nil
}

// Folders returns all that a copy has below its top folder, each after the one that holds it.
func (l *FileList) Folders() []string {
	seen := map[string]bool{".": true}
	var folders []string
	add := func(folder string) {
		for ; !seen[folder]; folder = path.Dir(folder) {
			seen[folder] = true
			folders = append(folders, folder)
		}
	}
	add(l.Start)
	for _, file := range l.Files {
		add(path.Dir(file.Path))
	}
	slices.Sort(folders)
	return folders
}

// Size returns the bytes of all the files.
func (l *FileList) Size() (total int64) {
	for _, file := range l.Files {
		total += file.Size
	}
	return total
}

// WorkFolder returns where the commands of a task with some workdir start, from the top folder.
func (l *FileList) WorkFolder(workdir string) string { return path.Join(l.Start, workdir) }

// AsWritten returns a file's path as the task file reaches it.
func (l *FileList) AsWritten(name string) string {
	up := ""
	for folder := l.Start; folder != "."; folder = path.Dir(folder) {
		if below, isBelow := strings.CutPrefix(name, folder+"/"); isBelow {
			return up + below
		}
		up += "../"
	}
	return up + name
}

// CheckFiles says why a task cannot run with its list, if it cannot. connections may be nil.
func (s *Spec) CheckFiles(list *FileList, connections map[string]Engine) error {
	folder := list.WorkFolder(s.Workdir)
	if folder != "." && !slices.Contains(list.Folders(), folder) {
		return fmt.Errorf("workdir %.200s is not a folder of its files", s.Workdir)
	}
	onKubernetes := func(b *Body) bool { return connections[b.RunsOn] == Kubernetes }
	if list.Size() > maxKubernetesFilesBytes && slices.ContainsFunc(s.Bodies(), onKubernetes) {
		return errors.New("its files are larger than 16 MiB together, which is the limit on Kubernetes; put the large ones in its image")
	}
	return nil
}

// hasProgram reports whether anything in the task could read files.
func (s *Spec) hasProgram() bool { return slices.ContainsFunc(s.bodiesAndChecks(), (*Body).IsProgram) }

// checkFiles checks what can be known without the list.
func (it item) checkFiles(t *Task) {
	if it.misread() {
		return
	}
	switch {
	case t.Files == nil && t.FilesHash == "":
	case t.Files == nil:
		it.refuse("files", "files_hash goes with files")
	case !t.hasProgram():
		it.refuse("files", "nothing in it could read its files; for a script of SQL, write sql_file")
	case slices.ContainsFunc(t.Bodies(), it.runsInSparkCluster):
		it.refuse("files", "files do not reach a Spark driver in cluster mode; put the application where the cluster reads it, "+
			"and write files: []")
	case path.IsAbs(t.Workdir) || strings.HasPrefix(t.Workdir, "~"):
		it.refuse("workdir", "with files, workdir is a folder among those, relative to the task file")
	case !isText(strings.Join(t.Files, "")):
		it.refuse("files", "files holds a NUL character")
	case !t.FilesHash.IsValid() && !it.FromFiles:
		it.refuse("files", "files needs files_hash, the hash of their list, which `taierd apply` works out from a task file")
	}
}
