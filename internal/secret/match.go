package secret

import "encoding/hex"

const (
	escape = 0x1b
	// mostSkipped bounds the terminal codes between two characters of a secret, and so what a writer holds back.
	mostSkipped = 256
	// leastBeforeWrap keeps an ordinary line from being held back because it ends as some base64 starts.
	leastBeforeWrap = 8
)

// matcher finds forms in output, also where they are percent-encoded, or split by colour codes. It never changes.
type matcher struct {
	byFirst [256][]form
	// mayStart has a bit for each two bytes that a match can start with. Nearly all of a log fails that test.
	mayStart [1 << 16 / 64]uint64
}

func newMatcher(forms []form) *matcher {
	m := &matcher{}
	for _, f := range forms {
		first := f.text[0]
		m.byFirst[first] = append(m.byFirst[first], f)
		m.allow('%', "0123456789abcdef"[first>>4])
		m.allow('%', "0123456789ABCDEF"[first>>4])
		if len(f.text) == 1 {
			for second := range 256 {
				m.allow(first, byte(second))
			}
			continue
		}
		for _, second := range []byte{f.text[1], '%', '+', escape} {
			m.allow(first, second)
		}
	}
	return m
}

func (m *matcher) allow(first, second byte) {
	pair := uint(first)<<8 | uint(second)
	m.mayStart[pair/64] |= 1 << (pair % 64)
}

// skips reports whether it is certain that no match starts with two bytes.
func (m *matcher) skips(first, second byte) bool {
	pair := uint(first)<<8 | uint(second)
	return m.mayStart[pair/64]&(1<<(pair%64)) == 0
}

// at returns the length of the longest match at the start of text, and whether more text could give a longer one.
func (m *matcher) at(text []byte) (length int, open bool) {
	try := func(forms []form) {
		for _, f := range forms {
			for _, decode := range []bool{false, true} {
				found, unfinished := f.match(text, decode)
				length = max(length, found)
				open = open || unfinished
			}
		}
	}
	try(m.byFirst[text[0]])
	if decoded, size, cut := percentDecoded(text); size > 0 {
		try(m.byFirst[decoded])
	} else if cut {
		open = true
	}
	return length, open
}

// match compares the start of text with the form. With decode, it reads that text as part of a URL.
func (f form) match(text []byte, decode bool) (length int, unfinished bool) {
	skipped := 0
	for matched := 0; matched < len(f.text); {
		if length == len(text) {
			return 0, true
		}
		rest := text[length:]
		want := f.text[matched]
		got := rest[0]
		size := 1
		if decode {
			decoded, encodedSize, cut := percentDecoded(rest)
			switch {
			case cut:
				return 0, true
			case encodedSize > 0:
				got = decoded
				size = encodedSize
			case got == '+' && want == ' ':
				got = ' '
			}
		}
		switch {
		case got == want:
			matched++
			skipped = 0
		case rest[0] == escape && matched > 0:
			size = codeLength(rest[:min(len(rest), mostSkipped+1)])
			skipped += size
		case f.wraps && matched >= leastBeforeWrap && (rest[0] == '\n' || rest[0] == '\r'):
			skipped += mostSkipped / 2 // one line end, of either kind
		default:
			return 0, false
		}
		if skipped > mostSkipped {
			return 0, false
		}
		length += size
	}
	return length, false
}

// percentDecoded reads the %XX that text starts with. cut says that text ends within what may be one.
func percentDecoded(text []byte) (decoded byte, size int, cut bool) {
	if text[0] != '%' {
		return 0, 0, false
	}
	digits := [2]byte{'0', '0'}
	copy(digits[:], text[1:])
	var value [1]byte
	if _, err := hex.Decode(value[:], digits[:]); err != nil {
		return 0, 0, false
	}
	if len(text) < 3 {
		return 0, 0, true
	}
	return value[0], 3, false
}

// codeLength measures the terminal code that text starts with, or all of text if that ends within it.
func codeLength(text []byte) int {
	end := 1
	least := byte(0x30) // the first byte that can end it
	if len(text) > 1 && text[1] == '[' {
		end = 2
		least = 0x40
	}
	for end < len(text) && text[end] >= 0x20 && text[end] < least {
		end++
	}
	return min(end+1, len(text))
}
