package ingest

import (
	"cmp"

	"github.com/roster/roster"
	"github.com/roster/roster/detail"
)

// breaker stops a source where nearly everything is rejected, before the
// messages that show it are consumed.
type breaker struct {
	limit  float64
	sample uint64 // the messages that a verdict needs
	recent detail.Tally
	err    error
}

// A source that has never worked is judged sooner.
const firstSample, laterSample = 100, 1000

// NearlyAllRejected reports whether more than a share was rejected; by default 0.95.
func NearlyAllRejected(t detail.Tally, share float64) bool {
	return float64(t.Rejected) > cmp.Or(share, 0.95)*float64(t.Landed+t.Rejected)
}

func newBreaker(limit float64, soFar detail.Tally) breaker {
	b := breaker{limit: limit, sample: laterSample}
	if soFar.Landed < firstSample {
		b.sample = firstSample
	}
	return b
}

func (b *breaker) check(p *parcel) error {
	b.recent = b.recent.Plus(p.account.Tally)
	seen := b.recent.Landed + b.recent.Rejected
	if b.err != nil || seen < b.sample {
		return b.err
	}
	if !NearlyAllRejected(b.recent, b.limit) {
		b.recent, b.sample = detail.Tally{}, laterSample
	} else if len(p.batch.Rejects) > 0 {
		b.err = roster.Inputf("%d of the last %d messages were bad, such as %s. Correct the source's format or fields, or raise its max_rejected, and start again",
			b.recent.Rejected, seen, &p.batch.Rejects[0])
	}
	return b.err
}
