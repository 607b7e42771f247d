package rawjson

// A Cell is the value of a member. Its text is part of the object's.
type Cell struct {
	Text string
	Kind Kind
	// Match says how well the key fitted, and is NoMatch if there was no member.
	Match Match
	// Short, unless 0, is the value of a Number, which then needs no parsing.
	Short uint32
}

// A Kind says what the text of a cell is.
type Kind uint8

// The kinds.
const (
	Absent      Kind = iota // or null
	PlainText               // text as it is
	EscapedText             // a string with escapes, in its quotes
	Number                  // this and the rest are JSON
	Boolean
	Composite
)

// IsObject tells an object from an array and all else.
func (c Cell) IsObject() bool { return c.Kind == Composite && c.Text[0] == '{' }

// Unescaped returns the cell as PlainText, if it is EscapedText.
func (c Cell) Unescaped() Cell {
	if c.Kind == EscapedText {
		return Cell{Text: Unquote(c.Text), Kind: PlainText}
	}
	return c
}

// ReadCell reads the value at i, within an object. It returns the place after it, or -1.
func ReadCell(s string, i int) (c Cell, end int) {
	switch At(s, i) {
	case '"':
		end, escaped := SkipString(s, i)
		if escaped {
			return Cell{Text: s[i:end], Kind: EscapedText}, end
		} else if end < 0 {
			return Cell{}, -1
		}
		return Cell{Text: s[i+1 : end-1], Kind: PlainText}, end
	case 'n':
		return Cell{}, SkipValue(s, i, 1)
	case 't', 'f':
		c.Kind, end = Boolean, SkipValue(s, i, 1)
	case '{', '[':
		c.Kind, end = Composite, SkipValue(s, i, 1)
	default:
		c.Kind, end = Number, SkipNumber(s, i)
	}
	if end < 0 {
		return Cell{}, -1
	}
	c.Text = s[i:end]
	return c, end
}

// NextKey reads the key that follows i, which is 0 or the end of a value in the object
// that s starts with. The place of its value is -1 if there is none.
func NextKey(s string, i int) (quoted string, value int) {
	if i > 0 {
		if i = SkipSpace(s, i); At(s, i) != ',' {
			return "", -1
		}
	}
	return SkipKey(s, SkipSpace(s, i+1))
}
