package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/dustin/go-humanize"

	"github.com/roster/roster/export"
	"github.com/roster/roster/release"
)

// print writes a verb's result: value under --json, else what text writes.
// Tabs in the text align columns.
func (a *app) print(value any, text func(w io.Writer)) error {
	a.progress.clear()
	if a.asJSON {
		return jsonEncoder(a.stdout).Encode(value)
	}
	w := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
	text(w)
	return w.Flush()
}

func jsonEncoder(w io.Writer) *json.Encoder {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder
}

// printable keeps text from users' files from steering the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

// cell is printable for one cell of a table.
func cell(text string) string { return cmp.Or(strings.ReplaceAll(printable(text), "\n", " "), "-") }

func comma(n uint64) string { return humanize.Comma(int64(n)) }

func count(n uint64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return comma(n) + " " + noun
}

func size(bytes int64) string { return humanize.IBytes(uint64(bytes)) }

// publication is the JSON form of an export's result.
type publication struct {
	Published bool   `json:"published"`
	Version   uint64 `json:"version"`
	Reset     bool   `json:"reset"`
	release.Totals
	Added    uint64 `json:"added"`
	Removed  uint64 `json:"removed"`
	NewBytes int64  `json:"new_bytes"`
	// Held means that the dataset is pinned, to the version Pinned.
	Held   bool   `json:"held,omitempty"`
	Pinned uint64 `json:"pinned,omitempty"`
	Canary bool   `json:"canary,omitempty"`
}

func publicationOf(r export.Result) (p publication) {
	if m := r.Manifest; m != nil {
		if p.Version, p.Totals = m.Version, m.Totals; r.Published {
			p.Published, p.Reset, p.Added, p.Removed, p.NewBytes = true, m.Reset, m.Added, m.Removed, release.Bytes(m.Written())
			p.Canary = m.Stable > 0
		}
		p.Held, p.Pinned = m.Pin != nil, m.PinnedTo()
	}
	return p
}

func (p publication) String() string {
	text := p.change()
	if p.Canary {
		text += "\nit goes to canary readers, and to the others once it is promoted"
	}
	if !p.Held {
		return text
	}
	held := fmt.Sprintf("held: the dataset is pinned to version %d, so only pauses and deletes are published until \"roster resume\"", p.Pinned)
	if p.Published {
		return text + "\n" + held
	}
	return held
}

func (p publication) change() string {
	content := count(p.Items, "item") + ", " + count(p.Members, "member")
	switch {
	case p.Version == 0:
		return "nothing to publish"
	case !p.Published:
		return fmt.Sprintf("nothing changed; version %d holds %s", p.Version, content)
	case p.Reset:
		return fmt.Sprintf("published version %d in full: %s (%s)", p.Version, content, size(p.NewBytes))
	}
	return fmt.Sprintf("published version %d: %s (+%s -%s, %s)", p.Version, content, comma(p.Added), comma(p.Removed), size(p.NewBytes))
}
