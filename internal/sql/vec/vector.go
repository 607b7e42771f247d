package vec

import "slices"

// BatchRows is how many rows an operator that makes rows puts in a batch.
const BatchRows = 1024

// A Vector holds the values of one column, in the slice for its kind. A NULL has
// some value there too.
type Vector struct {
	Type Type
	// Nulls is empty, or says for each row whether it is NULL.
	Nulls []bool
	// Ints has a boolean as 0 or 1, a timestamp in microseconds since the Unix epoch,
	// and a date in days since then.
	Ints   []int64
	Floats []float64
	// Texts has jsonb as PostgreSQL prints it.
	Texts    []string
	Decimals []Decimal
	Spans    []Span
}

// Len returns the number of rows.
func (v *Vector) Len() int {
	return len(v.Ints) + len(v.Floats) + len(v.Texts) + len(v.Decimals) + len(v.Spans)
}

// IsNull reports whether row i is NULL.
func (v *Vector) IsNull(i int) bool { return len(v.Nulls) > 0 && v.Nulls[i] }

// IsTrue reports whether row i of a boolean is neither false nor NULL.
func (v *Vector) IsTrue(i int) bool { return v.Ints[i] != 0 && !v.IsNull(i) }

// Resize gives the vector n rows, none of them NULL, whose values are yet to be set.
func (v *Vector) Resize(n int) {
	v.Nulls = v.Nulls[:0]
	switch v.Type.Kind {
	case Float:
		v.Floats = resize(v.Floats, n)
	case Text, JSON, Unknown:
		v.Texts = resize(v.Texts, n)
	case Numeric:
		v.Decimals = resize(v.Decimals, n)
	case Interval:
		v.Spans = resize(v.Spans, n)
	default:
		v.Ints = resize(v.Ints, n)
	}
}

func resize[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }

// SetNull makes row i NULL. The vector must have its full length.
func (v *Vector) SetNull(i int) {
	if len(v.Nulls) == 0 {
		v.Nulls = resize(v.Nulls, v.Len())
		clear(v.Nulls)
	}
	v.Nulls[i] = true
}

// Set gives row i the value of a row of another vector of its kind.
func (v *Vector) Set(i int, from *Vector, row int) {
	if from.IsNull(row) {
		v.SetNull(i)
		return
	}
	if len(v.Nulls) > 0 {
		v.Nulls[i] = false
	}
	switch v.Type.Kind {
	case Float:
		v.Floats[i] = from.Floats[row]
	case Text, JSON, Unknown:
		v.Texts[i] = from.Texts[row]
	case Numeric:
		v.Decimals[i] = from.Decimals[row]
	case Interval:
		v.Spans[i] = from.Spans[row]
	default:
		v.Ints[i] = from.Ints[row]
	}
}

// Gather makes v the chosen rows of another vector of its kind. A row of -1 is NULL.
func (v *Vector) Gather(from *Vector, rows []int32) {
	v.Resize(len(rows))
	var padded bool
	switch v.Type.Kind {
	case Float:
		padded = gather(v.Floats, from.Floats, rows)
	case Text, JSON, Unknown:
		padded = gather(v.Texts, from.Texts, rows)
	case Numeric:
		padded = gather(v.Decimals, from.Decimals, rows)
	case Interval:
		padded = gather(v.Spans, from.Spans, rows)
	default:
		padded = gather(v.Ints, from.Ints, rows)
	}
	if padded || len(from.Nulls) > 0 {
		v.Nulls = resize(v.Nulls, len(rows))
		for i, row := range rows {
			v.Nulls[i] = row < 0 || from.IsNull(int(row))
		}
	}
}

func gather[T any](to, from []T, rows []int32) (padded bool) {
	for i, row := range rows {
		if row < 0 {
			padded = true
		} else {
			to[i] = from[row]
		}
	}
	return padded
}

// A Batch is some rows, by column. Whoever is lent one must not change it, and must copy
// what it keeps, the bytes of texts too.
type Batch struct {
	Len     int
	Columns []*Vector
	// Weights is empty if each row is added once. Otherwise it says how many times each
	// is added or, if negative, taken back.
	Weights []int64
}

// NewBatch returns an empty batch.
func NewBatch(types []Type) *Batch {
	b := &Batch{Columns: make([]*Vector, len(types))}
	for i, t := range types {
		b.Columns[i] = &Vector{Type: t}
	}
	return b
}

// Weight returns that of row i.
func (b *Batch) Weight(i int) int64 {
	if len(b.Weights) == 0 {
		return 1
	}
	return b.Weights[i]
}

// Resize is Vector.Resize for every column. Each row has the weight 1.
func (b *Batch) Resize(n int) {
	b.Len, b.Weights = n, b.Weights[:0]
	for _, v := range b.Columns {
		v.Resize(n)
	}
}

// Truncate keeps the first n rows.
func (b *Batch) Truncate(n int) {
	b.Len, b.Weights = n, head(b.Weights, n)
	for _, v := range b.Columns {
		v.Nulls, v.Ints, v.Floats = head(v.Nulls, n), head(v.Ints, n), head(v.Floats, n)
		v.Texts, v.Decimals, v.Spans = head(v.Texts, n), head(v.Decimals, n), head(v.Spans, n)
	}
}

func head[T any](s []T, n int) []T { return s[:min(n, len(s))] }

// SetWeight sets that of row i. The batch must have its full length.
func (b *Batch) SetWeight(i int, weight int64) {
	if len(b.Weights) == 0 {
		if weight == 1 {
			return
		}
		b.Weights = resize(b.Weights, b.Len)
		for i := range b.Weights {
			b.Weights[i] = 1
		}
	}
	b.Weights[i] = weight
}

// Gather makes b the chosen rows of a batch with the same types.
func (b *Batch) Gather(from *Batch, rows []int32) {
	for i, v := range b.Columns {
		v.Gather(from.Columns[i], rows)
	}
	b.Len, b.Weights = len(rows), b.Weights[:0]
	if len(from.Weights) > 0 {
		b.Weights = resize(b.Weights, len(rows))
		gather(b.Weights, from.Weights, rows)
	}
}

// Copy makes b a copy of a batch, whose texts it appends to a buffer.
func (b *Batch) Copy(from *Batch, text []byte) []byte {
	for len(b.Columns) < len(from.Columns) {
		b.Columns = append(b.Columns, &Vector{})
	}
	b.Len, b.Weights = from.Len, append(b.Weights[:0], from.Weights...)
	for c, v := range from.Columns {
		to := b.Columns[c]
		to.Type, to.Nulls, to.Texts = v.Type, append(to.Nulls[:0], v.Nulls...), resize(to.Texts, len(v.Texts))
		to.Ints, to.Floats = append(to.Ints[:0], v.Ints...), append(to.Floats[:0], v.Floats...)
		to.Decimals, to.Spans = append(to.Decimals[:0], v.Decimals...), append(to.Spans[:0], v.Spans...)
		for i, s := range v.Texts {
			text = append(text, s...)
			to.Texts[i] = String(text[len(text)-len(s):])
		}
	}
	return text
}

// Pick appends the chosen columns to dst.
func (b *Batch) Pick(dst []*Vector, columns []int) []*Vector {
	for _, c := range columns {
		dst = append(dst, b.Columns[c])
	}
	return dst
}
