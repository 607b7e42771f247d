package table

// AppendDraft appends the row of the Draft table for a value: nothing for nil,
// which removes its key, and else a 1 and the value.
func AppendDraft(row, value []byte) []byte {
	if value == nil {
		return row
	}
	return append(append(row, 1), value...)
}

// DraftValue is the inverse of AppendDraft. The result points into row.
func DraftValue(row []byte) []byte {
	if len(row) == 0 {
		return nil
	}
	return row[1:]
}

// Rekey returns k as a key of another table, in the memory of buffer if it fits.
func Rekey(buffer []byte, table byte, k []byte) []byte {
	return append(append(buffer[:0], table), k[1:]...)
}
