package table

import (
	"fmt"
	"slices"
)

// The position of a change log holds tables, so their JSON is a stored format.

// MarshalText stores a kind by its name, so that a new kind may go anywhere in the list.
func (k Kind) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// UnmarshalText reads a kind's name.
func (k *Kind) UnmarshalText(name []byte) error {
	i := slices.Index(kindNames[:], string(name))
	if i < 0 {
		return fmt.Errorf("unknown type %q", name)
	}
	*k = Kind(i)
	return nil
}
