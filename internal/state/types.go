package state

import (
	"github.com/pqwire/pqwire/internal/usertype"
	"github.com/pqwire/pqwire/types"
)

// UserTypes is what a session has learnt of its database's own types.
type UserTypes = usertype.Learnt

// A Field is an attribute of a composite type.
type Field = usertype.Field

// ShapeSQL is the query whose description gives a type's fields or elements.
const ShapeSQL = usertype.ShapeSQL

func (s *State) startTypes(registry *types.Registry) {
	s.types = usertype.NewLearnt((*usertype.Registry)(registry))
	s.settings.Store(types.NewSettings((*types.Registry)(s.types.View())))
}

// Types returns those of this session.
func (s *State) Types() *UserTypes { return s.types }

// Moment is the present, for a caller in the sync group with this number.
func (s *State) Moment(group uint64) usertype.Moment {
	return usertype.Moment{Definitions: s.Definitions(), Generation: s.Generation(), Group: group}
}
