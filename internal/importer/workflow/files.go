package workflow

import (
	"bytes"
	"fmt"
	"strings"

	"taierd/internal/importer"
	"taierd/internal/task"
	"taierd/internal/taskfile"
	"taierd/internal/words"
)

// Files returns one for the queues, if there are any, and one for each workflow that has tasks.
func (im *Import) Files() (files []importer.File, _ error) {
	names := importer.Names{}
	add := func(name string, text *bytes.Buffer) {
		visible := importer.Name(strings.TrimLeft(name, ".-")) // or it would be hidden, or look like a flag
		name = fmt.Sprintf("%.*s", mostRunesInFileName, visible)
		lower := strings.ToLower(name) // some file systems ignore letter case
		suffix := strings.TrimPrefix(names.Take(lower), lower)
		files = append(files, importer.File{Name: name + suffix + ".yaml", Text: text.Bytes()})
	}
	if len(im.Queues) > 0 {
		var text bytes.Buffer
		if err := taskfile.WriteYAML(&text, task.Set{Queues: im.Queues}); err != nil {
			return nil, err
		}
		text.Truncate(len(bytes.TrimSuffix(text.Bytes(), []byte("tasks: []\n"))))
		add("queues", &text)
	}
	for _, w := range im.Workflows {
		if len(w.Tasks) == 0 {
			continue
		}
		var text bytes.Buffer
		if err := taskfile.WriteTidy(&text, words.Line(task.MaskCredentials(w.Description)), specsOf(w.Tasks)); err != nil {
			return nil, err
		}
		add(w.Name, &text)
	}
	return files, nil
}

// mostRunesInFileName keeps one within 255 bytes in any alphabet but those of four bytes a letter.
const mostRunesInFileName = 80
