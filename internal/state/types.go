package state

import (
	"github.com/pqwire/pqwire/internal/usertype"
	"github.com/pqwire/pqwire/types"
)

func (s *State) startTypes(registry *types.Registry) {
	s.types = usertype.NewCatalog((*usertype.Registry)(registry))
	s.settings.Store(types.NewSettings((*types.Registry)(s.types.View())))
}

// Types returns what this session knows of the types that are not built in.
func (s *State) Types() *usertype.Catalog { return s.types }

// Version dates an answer that comes now, in the sync group with this number.
func (s *State) Version(group uint64) usertype.Version {
	return usertype.Version{Definitions: s.Definitions(), Generation: s.Generation(), Group: group}
}
