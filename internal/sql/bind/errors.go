package bind

// An Error says what is wrong with a statement, and where.
type Error struct {
	Message, Hint, Statement string
	// Position is the offset in Statement of the word's first byte, or -1.
	Position int
}

func (e *Error) Error() string { return e.Message }
