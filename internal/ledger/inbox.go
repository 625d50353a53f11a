package ledger

import "context"

// Inbox implements [connector.Inbox] for the source of one lane.
type Inbox struct{ lane *Lane }

// Inbox returns the inbox of the lane's source, fenced by the lane's epoch.
func (l *Lane) Inbox() Inbox { return Inbox{l} }

const thisInbox = ` FROM inbox WHERE job = $1 AND source = $2`

// Append stores a parcel.
func (i Inbox) Append(ctx context.Context, number int64, parcel []byte) error {
	l := i.lane
	return l.write(ctx, func(tx *tx) {
		tx.exec(`INSERT INTO inbox (job, source, number, parcel) VALUES ($1, $2, $3, $4)`, l.run.Job, l.id.Source, number, parcel)
	})
}

// Next returns the parcel with the lowest number above after, or the number 0.
func (i Inbox) Next(ctx context.Context, after int64) (number int64, parcel []byte, err error) {
	l := i.lane
	err = l.run.ledger.read(ctx, func(tx *tx) error {
		tx.row(`SELECT number, parcel`+thisInbox+` AND number > $3 ORDER BY number LIMIT 1`, l.run.Job, l.id.Source, after).into(&number, &parcel)
		return nil
	})
	return number, parcel, err
}

// Forget deletes the parcels up to and including a number.
func (i Inbox) Forget(ctx context.Context, through int64) error {
	l := i.lane
	return l.write(ctx, func(tx *tx) { tx.exec(`DELETE`+thisInbox+` AND number <= $3`, l.run.Job, l.id.Source, through) })
}

// HasParcels reports whether any inbox of the job still holds something.
func (l *Ledger) HasParcels(ctx context.Context, job int64) (has bool, err error) {
	err = l.read(ctx, func(tx *tx) error {
		has = tx.row(`SELECT number FROM inbox WHERE job = $1 LIMIT 1`, job).into(new(int64))
		return nil
	})
	return has, err
}
