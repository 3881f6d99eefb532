package cli

import (
	"os"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// quietTime is how long work may take before a bar is worth showing.
const quietTime = 400 * time.Millisecond

// progress draws one bar at a time, and only on a terminal.
type progress struct {
	out      *os.File
	showFrom time.Time

	mu    sync.Mutex
	label string
	bar   *progressbar.ProgressBar
}

func newProgress(out *os.File) *progress {
	if !term.IsTerminal(int(out.Fd())) {
		out = nil
	}
	return &progress{out: out, showFrom: time.Now().Add(quietTime)}
}

// phase returns the reporter for one kind of work. A total of 0 is unknown.
func (p *progress) phase(label string) func(done, total uint64) {
	return func(done, total uint64) {
		if p.out == nil || time.Now().Before(p.showFrom) {
			return
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.label != label {
			p.drop()
			limit := int64(total)
			if total == 0 {
				limit = -1
			}
			p.label, p.bar = label, progressbar.NewOptions64(limit,
				progressbar.OptionSetWriter(p.out), progressbar.OptionSetDescription(label),
				progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionSetSpinnerChangeInterval(0))
		}
		if total > 0 {
			done = min(done, total-1) // a finished bar could not be cleared
		}
		_ = p.bar.Set64(int64(done)) // a bar that cannot be drawn harms nothing
	}
}

func (p *progress) clear() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.drop()
}

func (p *progress) drop() {
	if p.bar != nil {
		_ = p.bar.Clear()
	}
	p.label, p.bar = "", nil
}
