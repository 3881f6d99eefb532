package cli

import (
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
}

func publicationOf(r export.Result) (p publication) {
	if m := r.Manifest; m != nil {
		if p.Version, p.Totals = m.Version, m.Totals; r.Published {
			p.Published, p.Reset, p.Added, p.Removed, p.NewBytes = true, m.Reset, m.Added, m.Removed, release.Bytes(m.Written())
		}
	}
	return p
}

func (p publication) String() string {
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
