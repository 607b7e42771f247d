package wire

import "encoding/binary"

// AppendText appends a uvarint length and that many bytes.
func AppendText[T string | []byte](dst []byte, text T) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(text))), text...)
}

// A Reader takes varints and texts from Rest. It returns zero values once it has run Short.
type Reader struct {
	Rest  []byte
	Short bool
}

// Number takes a uvarint.
func (r *Reader) Number() uint64 {
	v, n := binary.Uvarint(r.Rest)
	if n <= 0 {
		r.Short = true
		return 0
	}
	r.Rest = r.Rest[n:]
	return v
}

// Signed takes a varint.
func (r *Reader) Signed() int64 {
	v := r.Number()
	return int64(v>>1) ^ -int64(v&1)
}

// Take takes n bytes, without copying them.
func (r *Reader) Take(n uint64) (taken []byte) {
	if n > uint64(len(r.Rest)) {
		r.Short = true
		return nil
	}
	taken, r.Rest = r.Rest[:n:n], r.Rest[n:]
	return taken
}

// Text is the inverse of AppendText.
func (r *Reader) Text() []byte { return r.Take(r.Number()) }
