package types

// binaryArray is a binary array whose header has been read.
type binaryArray struct {
	cursor // at the first element
	shape  [maxDimensions]Dimension
	rank   int
	count  int // at most a quarter of the bytes, so it is safe to allocate for
}

func (a *binaryArray) open(elem OID, src []byte) bool {
	a.rest = src
	rank, _, sent := a.int32(), a.int32(), OID(a.int32())
	if rank < 0 || rank > maxDimensions || sent != elem {
		return false
	}
	a.rank = int(rank)
	for i := range a.rank {
		a.shape[i] = Dimension{Len: int(a.int32()), Lower: int(a.int32())}
	}
	// An empty oidvector or int2vector keeps its dimension when it is cast to an array.
	if a.rank == 1 && a.shape[0].Len == 0 {
		a.rank = 0
	}
	a.count = countElements(a.shape[:a.rank], len(a.rest)/4)
	return a.count >= 0 && !a.failed
}

// sized takes a value behind its length, or nil for NULL.
func (c *cursor) sized() []byte {
	if size := c.int32(); size != -1 {
		return c.take(int(size))
	}
	return nil
}

func splitBinaryArray(elem OID, src []byte) (flatArray, bool) {
	var a binaryArray
	if !a.open(elem, src) {
		return flatArray{}, false
	}
	flat := flatArray{elements: make([][]byte, a.count), dims: append([]Dimension(nil), a.shape[:a.rank]...)}
	for i := range flat.elements {
		flat.elements[i] = a.sized()
	}
	return flat, a.complete()
}

func (s *Settings) arrayToText(dst []byte, elem OID, src []byte) ([]byte, error) {
	var a binaryArray
	if !a.open(elem, src) {
		return nil, ErrMalformed
	}
	dst, err := appendArray(dst, elem, a.shape[:a.rank], func(dst []byte) ([]byte, bool, error) {
		element := a.sized()
		if element == nil {
			return dst, true, nil
		}
		out, err := s.toText(dst, elem, element)
		return out, false, err
	})
	if err == nil && !a.complete() {
		return nil, ErrMalformed
	}
	return dst, err
}

func appendArrayHeader(dst []byte, elem OID, dims ...Dimension) []byte {
	// The server works out the second word, which says whether there are NULLs.
	dst = appendInt32(appendInt32(appendInt32(dst, int32(len(dims))), 0), int32(elem))
	for _, d := range dims {
		dst = appendInt32(appendInt32(dst, int32(d.Len)), int32(d.Lower))
	}
	return dst
}

func arrayToBinary(dst []byte, elem OID, text []byte) (out []byte, err error) {
	a, ok := parseArray(text, elem)
	if !ok {
		return nil, ErrNeedsText
	}
	dst = appendArrayHeader(dst, elem, a.dims...)
	for _, element := range a.elements {
		if element == nil {
			dst = appendInt32(dst, -1)
		} else if dst, err = appendSized(dst, elem, element); err != nil {
			return nil, err
		}
	}
	return dst, nil
}
