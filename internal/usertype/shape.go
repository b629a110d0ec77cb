package usertype

import (
	"math"
	"slices"
	"sync/atomic"
)

// Anonymous stands for a composite, or an array of them, that no server has described.
const Anonymous OID = math.MaxUint32 - 1

// maxTypes bounds what is remembered, as temporary types can come without end.
const maxTypes = 1 << 14

// A Shape is what a type is made of. Only LastFit ever changes.
type Shape struct {
	Kind   Kind
	Elem   OID     // of an array
	Fields []Field // of a composite

	// LastFit is the encoder's note of the Go type that it last checked against the fields.
	LastFit atomic.Value

	at Version
}

// A Kind sorts the types that are not built in. A domain counts as the type under it.
type Kind uint8

// The kinds of type.
const (
	Unknown Kind = iota // the server has not been asked, or has refused
	Scalar
	Array
	Composite
)

// A Field is an attribute of a composite.
type Field struct {
	Name string
	Type OID
}

var unknownShape Shape

// Shape returns what the server last said of a type. It is never nil, though c may be.
func (c *Catalog) Shape(oid OID) *Shape {
	if shape := c.shape(oid); shape != nil {
		return shape
	}
	return &unknownShape
}

func (c *Catalog) shape(oid OID) *Shape {
	if c == nil {
		return nil
	}
	held, _ := c.shapes.Load(oid)
	shape, _ := held.(*Shape)
	return shape
}

// IsComposite reports whether a type is known to be a composite or an array of them.
func (c *Catalog) IsComposite(oid OID) bool {
	shape := c.Shape(oid)
	return shape.Kind == Composite || shape.Kind == Array && c.Shape(shape.Elem).Kind == Composite
}

// ShapeSQL is a query to have described, with the type in question as its parameter's.
// It is valid for any type, and needs no catalog, function or privilege. Its first column has
// the type of an array's elements, or else the type itself. If that is a composite, its
// fields follow, and otherwise the same type again.
const ShapeSQL = "SELECT (ARRAY[$1])[1], * FROM COALESCE((ARRAY[$1])[1]) AS element"

// SetShape takes the columns of ShapeSQL, or none if the server has refused it.
func (c *Catalog) SetShape(oid OID, columns []Field, now Version) {
	if c.shapeCount >= maxTypes {
		c.shapes.Clear()
		c.shapeCount = 0
	}
	store := func(oid OID, shape *Shape) {
		shape.at = now
		if _, had := c.shapes.Swap(oid, shape); !had {
			c.shapeCount++
		}
	}
	if len(columns) == 0 {
		store(oid, &Shape{Kind: Unknown})
		return
	}
	elem, fields := columns[0].Type, columns[1:]
	if elem != oid {
		store(oid, &Shape{Kind: Array, Elem: elem})
	}
	if len(fields) != 1 || fields[0].Type != elem {
		store(elem, &Shape{Kind: Composite, Fields: fields})
	} else if elem == oid {
		store(oid, &Shape{Kind: Scalar})
	}
}

// AppendStale appends oid and the types inside it, as far as they have to be asked about and
// are not in the list yet. Another session can alter a composite at any time, so its fields
// hold only for one sync group, and so does a refusal. Arrays and scalars never change.
func (c *Catalog) AppendStale(list []OID, oid OID, now Version) []OID {
	return c.appendStale(list, oid, now, 0)
}

func (c *Catalog) appendStale(list []OID, oid OID, now Version, depth int) []OID {
	if oid < FirstOID || depth > maxDepth || slices.Contains(list, oid) {
		return list
	}
	shape := c.shape(oid)
	switch {
	case shape == nil:
		return append(list, oid)
	case shape.Kind == Array:
		return c.appendStale(list, shape.Elem, now, depth+1)
	case shape.Kind != Scalar && (shape.at.Definitions != now.Definitions || shape.at.Group != now.Group):
		list = append(list, oid)
	}
	for _, field := range shape.Fields {
		list = c.appendStale(list, field.Type, now, depth+1)
	}
	return list
}
