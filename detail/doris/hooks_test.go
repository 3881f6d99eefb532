package doris

import (
	"context"
	"errors"
	"io"
	"testing"
	"time"
)

// AttrsAsLines reads a table as ReadFile reads a file, which the stand-in cannot.
func (s *Store) AttrsAsLines(ctx context.Context, isList func(string) bool) io.ReadCloser {
	return s.bulk().asLines(ctx, statement{name: "copy attrs"}, File{IsList: isList})
}

// SkipAhead moves this process's idea of the server's time, for up to a minute.
func (s *Store) SkipAhead(d time.Duration) {
	s.clock.Lock()
	defer s.clock.Unlock()
	s.told = s.told.Add(d)
}

// SkipADay implements detailtest.Patient.
func (s *Store) SkipADay() {
	s.clock.Lock()
	s.asked, s.told = time.Now(), s.told.Add(time.Since(s.asked)+expiryRound)
	s.clock.Unlock()
	s.tidied, s.ids.taken, s.account.opened = time.Time{}, time.Time{}, time.Time{}
}

// Sleep runs a query that takes a minute.
func (s *Store) Sleep(ctx context.Context) error {
	return s.each(ctx, statement{"sleep", 60}, func(*row) error { return nil })
}

// Table returns the name of one of the store's tables.
func (s *Store) Table(name string) string { return tableName(s.prefix, name) }

// Litter counts the accounts that are not folded, and the staged loads.
func (s *Store) Litter(t *testing.T) (accounts, staged int) {
	l, ledgerErr := s.ledger(t.Context())
	ids, err := column(t.Context(), s.session, statement{name: "staged loads"}, (*row).number)
	must(t, errors.Join(ledgerErr, err))
	return len(l.accounts), len(ids)
}

// Occupy keeps streaming's aggregations waiting.
func (s *Store) Occupy(t *testing.T) (free func()) {
	must(t, s.heavy.Acquire(t.Context(), int64(s.address.Queries)))
	return func() { s.heavy.Release(int64(s.address.Queries)) }
}
