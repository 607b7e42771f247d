package vec

// A Decimal is a value of the type numeric.
type Decimal struct{ coefficient int64 }

func (d Decimal) appendKey(dst []byte) []byte { return AppendInt(dst, d.coefficient) }

func readDecimalKey(key string) (d Decimal, rest string) {
	d.coefficient, rest = ReadInt(key)
	return d, rest
}
