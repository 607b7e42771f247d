package codec

// withoutUnknown returns data without the fields that s lacks, which later code has
// saved. What is not of type s otherwise stays as it is.
func (s Schema) withoutUnknown(data []byte) []byte {
	if decMode.Wellformed(data) != nil {
		return data
	}
	c := cursor(data)
	return c.strip(make([]byte, 0, len(data)), &s.root)
}

// strip appends the next item, whose type is n or, if that is nil, not known.
func (c *cursor) strip(dst []byte, n *node) []byte {
	for n != nil && (n.kind == kindOuter || n.kind == kindPointer) {
		n = n.elem
	}
	start := *c
	it := c.next()
	head := start[:len(start)-len(*c)]
	if n == nil {
		n = &node{}
	}
	switch {
	case it.major == majorTag:
		return c.strip(append(dst, head...), nil)
	case it.major == majorMap && n.kind == kindStruct:
		var fields []byte
		kept := uint64(0)
		for range it.arg {
			name := *c
			withName := c.strip(fields, nil)
			if typ := n.field(string(name.next().content)); typ != nil {
				fields, kept = c.strip(withName, typ), kept+1
			} else {
				c.strip(nil, nil)
			}
		}
		return append(appendHead(dst, majorMap, kept), fields...)
	}
	dst = append(dst, head...)
	for i := uint64(0); i < it.arg && (it.major == majorArray || it.major == majorMap); i++ {
		if it.major == majorMap {
			dst = c.strip(dst, n.key)
		}
		dst = c.strip(dst, n.elem)
	}
	return dst
}
