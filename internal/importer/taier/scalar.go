package taier

import (
	"strings"

	"taierd/internal/importer"
)

// trimmedScalar is a scalar without the spaces around it.
type trimmedScalar string

func (s *trimmedScalar) UnmarshalJSON(text []byte) error {
	var v importer.Scalar
	err := v.UnmarshalJSON(text)
	*s = trimmedScalar(strings.TrimSpace(string(v)))
	return err
}
