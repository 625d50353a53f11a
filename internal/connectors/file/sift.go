package file

import (
	"errors"

	"github.com/culvert-sync/culvert/internal/format"
	"github.com/culvert-sync/culvert/internal/table"
)

// sift offers the rows from from up to to of b to take, in order. If take refuses
// them with a [*format.RecordError], which must leave no trace, they are halved
// until the rows at fault stand alone, and those go to reject.
func sift(b *table.Batch, from, to int, take func(*table.Batch) error, reject func(int, *format.RecordError) error) error {
	err := take(b.Slice(from, to))
	bad, refused := errors.AsType[*format.RecordError](err)
	switch {
	case !refused:
		return err
	case to-from == 1:
		return reject(from, bad)
	}
	middle := (from + to) / 2
	if err := sift(b, from, middle, take, reject); err != nil {
		return err
	}
	return sift(b, middle, to, take, reject)
}
