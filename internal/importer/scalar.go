package importer

import "encoding/json"

// Scalar is the text of a JSON value, which another scheduler writes as a number, a string or a boolean as it pleases.
type Scalar string

// UnmarshalJSON gives no text for null.
func (s *Scalar) UnmarshalJSON(text []byte) error {
	if json.Unmarshal(text, (*string)(s)) != nil {
		*s = Scalar(text)
	}
	return nil
}
