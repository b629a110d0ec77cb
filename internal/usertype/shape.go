package usertype

import (
	"math"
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

	at Moment
}

// A Kind sorts the types that are not built in. A domain counts as the type under it.
type Kind uint8

// The kinds of type.
const (
	Untold Kind = iota // the server would not say
	Scalar
	Array
	Composite
)

// A Field is an attribute of a composite.
type Field struct {
	Name string
	Type OID
}

var untold Shape

// Shape returns what has been learnt of a type, which is Untold if nothing has. l may be nil.
func (l *Learnt) Shape(oid OID) *Shape {
	if shape := l.shape(oid); shape != nil {
		return shape
	}
	return &untold
}

func (l *Learnt) shape(oid OID) *Shape {
	if l == nil {
		return nil
	}
	held, _ := l.shapes.Load(oid)
	shape, _ := held.(*Shape)
	return shape
}

// IsComposite reports whether a type is known to be a composite or an array of them.
func (l *Learnt) IsComposite(oid OID) bool {
	shape := l.Shape(oid)
	return shape.Kind == Composite || shape.Kind == Array && l.Shape(shape.Elem).Kind == Composite
}

// ShapeSQL is a query to have described, with the type in question as its parameter's.
// It is valid for any type, and needs no catalog, function or privilege. Its first column has
// the type of an array's elements, or else the type itself. If that is a composite, its
// fields follow, and otherwise the same type again.
const ShapeSQL = "SELECT (ARRAY[$1])[1], * FROM COALESCE((ARRAY[$1])[1]) AS element"

// LearnShape takes the columns of ShapeSQL, or none if the server has refused it.
func (l *Learnt) LearnShape(oid OID, columns []Field, now Moment) {
	if l.shapeCount >= maxTypes {
		l.shapes.Clear()
		l.shapeCount = 0
	}
	store := func(oid OID, shape *Shape) {
		shape.at = now
		if _, had := l.shapes.Swap(oid, shape); !had {
			l.shapeCount++
		}
	}
	if len(columns) == 0 {
		store(oid, &Shape{Kind: Untold})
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

// MissingShape returns a type to ask about before a struct is written as oid: that one or
// one inside it. It returns 0 if there is none. Only a composite can be altered, and only a
// refusal can pass. With fresh, those must date from this very sync group.
func (l *Learnt) MissingShape(oid OID, now Moment, fresh bool) OID {
	return l.missingShape(oid, now, fresh, 0)
}

func (l *Learnt) missingShape(oid OID, now Moment, fresh bool, depth int) OID {
	if oid < FirstOID || depth > maxDepth {
		return 0
	}
	shape := l.shape(oid)
	switch {
	case shape == nil:
		return oid
	case shape.Kind == Array:
		return l.missingShape(shape.Elem, now, fresh, depth+1)
	case shape.Kind != Scalar && (shape.at.Definitions != now.Definitions || fresh && shape.at.Group != now.Group):
		return oid
	}
	for _, field := range shape.Fields {
		if missing := l.missingShape(field.Type, now, fresh, depth+1); missing != 0 {
			return missing
		}
	}
	return 0
}

// Rely notes that a field was written in a way that would mean something else to another
// type. l may be nil.
func (l *Learnt) Rely() {
	if l != nil {
		l.relied.Store(true)
	}
}

// Relied reports whether Rely has been called since Relied last was.
func (l *Learnt) Relied() bool { return l.relied.Swap(false) }
