package secret

import (
	"crypto/sha256"
	"maps"
)

// tokenLength is that of the tokens which taierd makes, in base32.
const tokenLength = 26

// tokenHashes finds the tokens of which only a hash is kept. It never changes.
type tokenHashes map[[sha256.Size]byte]bool

// HideTokens has the tokens with these SHA-256 hashes masked from now on.
func (v *Vault) HideTokens(hashes ...[]byte) {
	v.mu.Lock()
	defer v.mu.Unlock()
	added := tokenHashes{}
	for _, hash := range hashes {
		if len(hash) == sha256.Size && !v.tokens[[sha256.Size]byte(hash)] {
			added[[sha256.Size]byte(hash)] = true
		}
	}
	if len(added) > 0 {
		maps.Copy(added, v.tokens)
		v.tokens = added
	}
}

func inToken(char byte) bool { return char >= 'A' && char <= 'Z' || char >= '2' && char <= '7' }

// find returns where text has tokens, and where its end may be the start of one. A token is
// looked for only in a short run of its characters, so that a flood of capitals costs no hash for each.
func (t tokenHashes) find(text []byte) (found []span, open int) {
	const longestRun = tokenLength + 8 // with what stands before it, such as %3D
	if len(t) == 0 {
		return nil, len(text)
	}
	start := 0
	for i := 0; i <= len(text); i++ {
		if i < len(text) && inToken(text[i]) {
			continue
		}
		for from := start; i-start <= longestRun && from+tokenLength <= i; from++ {
			if t[sha256.Sum256(text[from:from+tokenLength])] {
				found = append(found, span{from: from, to: from + tokenLength})
			}
		}
		if i < len(text) {
			start = i + 1
		}
	}
	return found, max(start, len(text)-longestRun)
}
