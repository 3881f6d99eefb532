package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/roster/roster"
	"github.com/roster/roster/delta"
	"github.com/roster/roster/internal/pipeline"
	"github.com/roster/roster/release"
)

// shownMembers is how many of a set's added members, and of its removed ones, are spelt out.
const shownMembers = 10

func (a *app) diff() *cobra.Command {
	var item string
	var all bool
	verb := a.onDataset(&cobra.Command{
		Use:   "diff A B",
		Short: "Show how two versions differ: members by item, and totals",
		Example: `  roster diff 41 42
  roster diff before-618 42 --item 10000085478 --all`,
		Args: cobra.ExactArgs(2), ValidArgsFunction: cobra.NoFileCompletions,
	}, func(ctx context.Context, args []string) error {
		from, fromErr := a.namedVersion(ctx, args[0])
		to, err := a.namedVersion(ctx, args[1])
		if err = cmp.Or(fromErr, err); err != nil {
			return err
		}
		shelf := release.NewShelf(a.place.Out(), release.CheckWhole)
		defer shelf.Close()
		d := newDiffer(ctx, release.Side{Manifest: from, Shelf: shelf}, release.Side{Manifest: to, Shelf: shelf}, shownMembers)
		if all {
			d.shown = math.MaxInt
		}
		items, err := d.suspects(item)
		if err == nil {
			err = a.printDiff(d, items)
		}
		return explainGone(ctx, a.place.Out(), err, from, to)
	})
	verb.Flags().StringVar(&item, "item", "", "compare only this `item`")
	verb.Flags().BoolVar(&all, "all", false, fmt.Sprintf("list all members, not the first %d of each kind", shownMembers))
	return verb
}

type diffTotals struct {
	release.Totals
	Version uint64 `json:"version"`
}

// printDiff ends with the totals, so that it holds one item at a time.
func (a *app) printDiff(d *differ, items []uint64) error {
	out, changed := bufio.NewWriterSize(a.stdout, 64<<10), uint64(0)
	if a.asJSON {
		fmt.Fprint(out, `{"items":[`)
	}
	for _, item := range items {
		diff, err := d.item(item)
		if err != nil {
			return err
		}
		if !diff.differs() {
			continue
		}
		if changed++; a.asJSON {
			text, _ := json.Marshal(diff) // strings, numbers and checked JSON
			fmt.Fprintf(out, "%.*s%s", min(changed-1, 1), ",", text)
			continue
		}
		for _, line := range diff.lines() {
			fmt.Fprintf(out, "item %s, %s\n", cell(diff.Item), cell(line))
		}
	}
	e, from, to := d.Effect, d.from, d.to
	if a.asJSON {
		totals, _ := json.Marshal(struct {
			From    diffTotals `json:"from"`
			To      diffTotals `json:"to"`
			Changed uint64     `json:"changed_items"`
			release.Effect
		}{diffTotals{from.Totals, from.Version}, diffTotals{to.Totals, to.Version}, changed, e}) // numbers
		fmt.Fprintf(out, "],%s\n", totals[1:])
		return out.Flush()
	}
	for _, side := range []release.Side{from, to} {
		fmt.Fprintf(out, "version %d: %s, %s\n", side.Version, count(side.Items, "item"), count(side.Members, "member"))
	}
	fmt.Fprintf(out, "%s changed, of which %s new and %s emptied; members +%s -%s\n",
		count(changed, "item"), comma(e.AddedItems), comma(e.RemovedItems), comma(e.Added), comma(e.Removed))
	return out.Flush()
}

// itemDiff is how one item differs.
type itemDiff struct {
	Item  string     `json:"item"`
	Dims  []dimDiff  `json:"dims"`
	Attrs *attrsDiff `json:"attrs,omitempty"`
}

type dimDiff struct {
	Dim            string   `json:"dim"`
	Added          uint64   `json:"added"`
	Removed        uint64   `json:"removed"`
	AddedMembers   []string `json:"added_members"`
	RemovedMembers []string `json:"removed_members"`
}

type attrsDiff struct {
	From json.RawMessage `json:"from"`
	To   json.RawMessage `json:"to"`
}

func (d itemDiff) differs() bool { return len(d.Dims) > 0 || d.Attrs != nil }

func (d itemDiff) lines() (lines []string) {
	list := func(sign string, n uint64, members []string) string {
		switch text := " " + sign + comma(n); {
		case n == 0:
			return text
		case n > uint64(len(members)):
			return text + " (" + strings.Join(members, " ") + " ...)"
		default:
			return text + " (" + strings.Join(members, " ") + ")"
		}
	}
	for _, dim := range d.Dims {
		lines = append(lines, dim.Dim+":"+list("+", dim.Added, dim.AddedMembers)+list("-", dim.Removed, dim.RemovedMembers))
	}
	if a := d.Attrs; a != nil {
		lines = append(lines, fmt.Sprintf("attributes: %s to %s", cmp.Or(string(a.From), "none"), cmp.Or(string(a.To), "none")))
	}
	return lines
}

// differ spells out a comparison.
type differ struct {
	*release.Comparison
	ctx      context.Context
	from, to release.Side
	shown    int
	names    map[nameSpace]*release.TextCursor
}

type nameSpace struct {
	version *release.Manifest
	dim     string
}

func newDiffer(ctx context.Context, from, to release.Side, shown int) *differ {
	return &differ{release.Compare(ctx, from, to), ctx, from, to, shown, map[nameSpace]*release.TextCursor{}}
}

func (d *differ) suspects(only string) ([]uint64, error) {
	if only != "" {
		item, err := parseItem(d.to.Manifest, only)
		return []uint64{item}, err
	}
	found, err := release.Differing(d.ctx, d.from, d.to, pipeline.DefaultWorkers())
	return found.Items(), err
}

// spell returns an id as the first of the sides that has its name writes it.
func (d *differ) spell(dim string, id uint64, sides ...release.Side) (string, error) {
	if sides[0].Schema.TypeOf(dim) != roster.String {
		return strconv.FormatUint(id, 10), nil
	}
	for _, side := range sides {
		space := nameSpace{side.Manifest, dim}
		if d.names[space] == nil {
			d.names[space] = side.Shelf.Texts(d.ctx, side.Names[dim].Files)
		}
		if name, err := d.names[space].Get(id); name != nil || err != nil {
			return string(name), err
		}
	}
	return "", sides[0].Nameless(dim, id)
}

func (d *differ) item(item uint64) (diff itemDiff, _ error) {
	diff.Dims = []dimDiff{}
	err := d.Members(item, func(c *delta.Change) (err error) {
		if n := len(diff.Dims); n == 0 || diff.Dims[n-1].Dim != c.Dim {
			diff.Dims = append(diff.Dims, dimDiff{Dim: c.Dim, AddedMembers: []string{}, RemovedMembers: []string{}})
		}
		take := func(side release.Side, ids []uint64, count *uint64, members *[]string) {
			*count += uint64(len(ids))
			for _, id := range ids[:min(len(ids), d.shown-len(*members))] {
				text, failure := d.spell(c.Dim, id, side)
				*members, err = append(*members, text), cmp.Or(err, failure)
			}
		}
		dim := &diff.Dims[len(diff.Dims)-1]
		take(d.to, c.Added, &dim.Added, &dim.AddedMembers)
		take(d.from, c.Removed, &dim.Removed, &dim.RemovedMembers)
		return err
	})
	was, is, differ, attrsErr := d.Attrs(item)
	if differ {
		diff.Attrs = &attrsDiff{bytes.Clone(was), bytes.Clone(is)}
	}
	if err = cmp.Or(err, attrsErr); err == nil && diff.differs() {
		diff.Item, err = d.spell("", item, d.to, d.from)
	}
	return diff, err
}
