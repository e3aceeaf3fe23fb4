package taskfile

import "bytes"

// commentWeight is how many values a comment counts as, by the memory that the parser takes for it.
const commentWeight = 4

// countValues counts the keys and values of a YAML text, where a list or a mapping is a value too.
//
// The parser builds a node of about 200 bytes for each, and cannot be stopped by their number, so 64 MiB
// of [a,a,a] would take it over 6 GiB. This counts the signs that introduce a node, and skips text
// that may hold the same signs. For text that is not valid YAML, the count is only a guess.
func countValues(text []byte) int {
	c := valueCounter{text: text, count: 1, keyColumn: -1, parentColumn: -1, commentColumn: -1}
	for c.skipBlanks(); c.at < len(text); c.skipBlanks() {
		c.token()
	}
	return c.count
}

type valueCounter struct {
	text      []byte
	at        int
	lineStart int
	count     int

	brackets      []byte // the [ and { that are open
	awaitsEntry   bool   // the last token was [, { or a comma
	keyColumn     int    // where the text began that a colon on this line would make a key, or -1
	parentColumn  int    // that of the last key or dash; a value goes on while its lines are indented further
	commentColumn int    // that of the last token if it was a comment, or -1
}

func isLineEnd(char byte) bool { return char == '\n' || char == '\r' }

func (c *valueCounter) blankAt(i int) bool {
	return i >= len(c.text) || c.text[i] == ' ' || c.text[i] == '\t' || isLineEnd(c.text[i])
}

func (c *valueCounter) column() int { return c.at - c.lineStart }

func (c *valueCounter) inBrackets() bool { return len(c.brackets) > 0 }

func (c *valueCounter) atBracketOrComma() bool {
	char := c.text[c.at]
	return char == ',' || char == '[' || char == ']' || char == '{' || char == '}'
}

// atMarker reports whether the line starts or ends a document.
func (c *valueCounter) atMarker() bool {
	rest := c.text[c.at:]
	isMarker := bytes.HasPrefix(rest, []byte("---")) || bytes.HasPrefix(rest, []byte("..."))
	return isMarker && c.column() == 0 && c.blankAt(c.at+3)
}

func (c *valueCounter) skipBlanks() {
	for ; c.at < len(c.text) && c.blankAt(c.at); c.at++ {
		if isLineEnd(c.text[c.at]) {
			c.lineStart = c.at + 1
			c.keyColumn = -1
		}
	}
}

func (c *valueCounter) skipLine() {
	for c.at < len(c.text) && !isLineEnd(c.text[c.at]) {
		c.at++
	}
}

// token moves past one token, and counts the nodes that it introduces.
func (c *valueCounter) token() {
	char := c.text[c.at]
	if char == '#' {
		c.comment()
		return
	}
	c.commentColumn = -1
	if c.awaitsEntry && char != ']' && char != '}' {
		c.count++
		if c.brackets[len(c.brackets)-1] == '{' {
			c.count++ // a key has a value, even if none is written
		}
	}
	c.awaitsEntry = false
	standsAlone := c.blankAt(c.at + 1)
	switch {
	case c.atMarker():
		c.count++
		c.parentColumn = -1
		c.at += len("---")
	case c.atBracketOrComma():
		c.bracketOrComma(char)
	case char == '-' && standsAlone:
		c.count++
		c.parentColumn = c.column()
		c.at++
	case (char == ':' || char == '?') && (standsAlone || c.inBrackets()):
		c.pair()
	default:
		c.mayStartKey()
		c.skipText(char)
	}
}

// comment counts lines that start in one column as one comment, as the parser stores them.
func (c *valueCounter) comment() {
	if c.column() != c.commentColumn {
		c.count += commentWeight
	}
	c.commentColumn = c.column()
	c.skipLine()
}

func (c *valueCounter) mayStartKey() {
	if c.keyColumn < 0 {
		c.keyColumn = c.column()
	}
}

func (c *valueCounter) bracketOrComma(char byte) {
	c.mayStartKey()
	switch {
	case char == '[' || char == '{':
		c.brackets = append(c.brackets, char)
		c.awaitsEntry = true
	case char == ',':
		c.awaitsEntry = c.inBrackets()
	case c.inBrackets():
		c.brackets = c.brackets[:len(c.brackets)-1]
	}
	c.at++
}

// pair counts a key and its value. Within { }, they were counted when their entry began.
func (c *valueCounter) pair() {
	if !c.inBrackets() {
		c.count += 2
		c.parentColumn = c.keyColumn
		if c.keyColumn < 0 {
			c.parentColumn = c.column()
		}
	} else if c.brackets[len(c.brackets)-1] == '[' {
		c.count += 2
	}
	c.at++
}

func (c *valueCounter) skipText(first byte) {
	switch first {
	case '"', '\'':
		c.skipQuoted(first)
	case '|', '>':
		c.skipBlock()
	case '&', '*', '!': // an anchor, an alias or a tag
		for !c.blankAt(c.at) && !c.atBracketOrComma() {
			c.at++
		}
	default:
		c.skipPlain()
	}
}

func (c *valueCounter) skipQuoted(quote byte) {
	for c.at++; c.at < len(c.text) && c.text[c.at] != quote; c.at++ {
		if c.text[c.at] == '\\' && quote == '"' {
			c.at++
		}
	}
	c.at = min(c.at+1, len(c.text))
}

// skipBlock skips a value that starts with | or >, as scripts do.
func (c *valueCounter) skipBlock() {
	for {
		c.skipLine()
		c.skipBlanks()
		if c.at == len(c.text) || c.column() <= max(c.parentColumn, 0) {
			return
		}
	}
}

// skipPlain skips a value without quotes, which may have several lines.
func (c *valueCounter) skipPlain() {
	for c.at++; c.at < len(c.text); c.at++ {
		if c.blankAt(c.at) {
			c.skipBlanks()
			if c.at == len(c.text) || c.text[c.at] == '#' || c.atMarker() {
				return
			}
			if !c.inBrackets() && c.column() <= c.parentColumn {
				return
			}
		}
		if c.text[c.at] == ':' && c.blankAt(c.at+1) || c.inBrackets() && c.atBracketOrComma() {
			return
		}
	}
}
