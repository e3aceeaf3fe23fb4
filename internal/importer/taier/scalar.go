package taier

import (
	"encoding/json"
	"strings"
)

// scalar is a JSON scalar, which Taier writes as a number, a string or a boolean as it pleases.
type scalar string

func (s *scalar) UnmarshalJSON(text []byte) error {
	if json.Unmarshal(text, (*string)(s)) != nil { // null gives ""
		*s = scalar(text)
	}
	return nil
}

// trimmedScalar is a scalar without the spaces around it.
type trimmedScalar string

func (s *trimmedScalar) UnmarshalJSON(text []byte) error {
	var v scalar
	err := v.UnmarshalJSON(text)
	*s = trimmedScalar(strings.TrimSpace(string(v)))
	return err
}
