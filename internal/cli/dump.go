package cli

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/roster/roster"
	"github.com/roster/roster/delta"
)

func (a *app) dump() *cobra.Command {
	var version string
	var spreadsheet bool
	verb := a.onDataset(&cobra.Command{
		Use:   "dump",
		Short: "Print all members as sorted CSV: item,dim,member",
		Long: `Dump reads the published files alone. With --json it prints events as JSON
Lines, attributes too. "roster load" reads either form.`,
		Example: `  roster dump > members.csv
  roster dump --version 3 --json`,
	}, func(ctx context.Context, _ []string) error {
		return a.withVersion(ctx, version, func(p published) error {
			return (&dumper{published: p, asJSON: a.asJSON, spreadsheet: spreadsheet}).run(ctx)
		})
	})
	versionFlag(verb, &version)
	verb.Flags().BoolVar(&spreadsheet, "spreadsheet", false, "put ' before strings that a spreadsheet would run as formulas")
	return verb
}

type dumper struct {
	published
	asJSON, spreadsheet bool

	names  map[string]map[uint64]string // by dimension, where ids stand for strings
	set    roster.Key
	prefix []byte   // of the current set's lines
	texts  []string // the current set's members, if they are strings
}

func (d *dumper) run(ctx context.Context) error {
	if err := d.check(ctx, d.Content()); err != nil {
		return err
	}
	d.names = map[string]map[uint64]string{}
	for _, dim := range d.Schema.NameSpaces() {
		names := map[uint64]string{}
		d.names[dim] = names
		err := d.shelf.Texts(ctx, d.Names[dim].Files).Each(func(id uint64, text []byte) error {
			names[id] = string(text)
			return nil
		})
		if err != nil {
			return err
		}
	}
	if !d.asJSON {
		_, _ = d.out.WriteString("item,dim,member\n") // bufio repeats the error at Flush
	}
	if err := d.members(ctx); err != nil || !d.asJSON {
		return err
	}
	return d.shelf.Texts(ctx, d.Attrs.Files).Each(func(item uint64, attrs []byte) error {
		if attrs == nil {
			return nil
		}
		line, err := d.appendItem(d.out.AvailableBuffer(), item)
		if err == nil {
			_, err = d.out.Write(append(append(append(line, `,"op":"set","attrs":`...), attrs...), "}\n"...))
		}
		return err
	})
}

func (d *dumper) members(ctx context.Context) (err error) {
	if items := d.names[""]; items == nil {
		err = d.shelf.CheckedScan(ctx, d.Manifest, d.piece)
	} else {
		members := d.shelf.Content(ctx, d.Manifest)
		for _, item := range slices.SortedFunc(maps.Keys(items), func(a, b uint64) int { return strings.Compare(items[a], items[b]) }) {
			if err = members.Scan(roster.ItemSpan(item), d.piece); err != nil {
				break
			}
		}
	}
	if err != nil {
		return err
	}
	return d.endSet()
}

func (d *dumper) piece(c *delta.Change) (err error) {
	if set := (roster.Key{Item: c.Item, Dim: c.Dim}); set != d.set {
		if err = d.endSet(); err != nil {
			return err
		}
		if d.prefix, err = d.appendItem(d.prefix[:0], c.Item); err != nil {
			return err
		}
		if d.set = set; d.asJSON {
			d.prefix = append(d.appendText(append(d.prefix, `,"dim":`...), c.Dim), `,"member":`...)
		} else {
			d.prefix = append(d.appendText(append(d.prefix, ','), c.Dim), ',')
		}
	}
	names := d.names[c.Dim]
	for _, id := range c.Added {
		if names == nil {
			err = d.endLine(d.appendID(append(d.out.AvailableBuffer(), d.prefix...), id))
		} else if d.texts = append(d.texts, names[id]); names[id] == "" {
			err = d.Nameless(c.Dim, id)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (d *dumper) endSet() error {
	slices.Sort(d.texts)
	for _, text := range d.texts {
		if err := d.endLine(d.appendText(append(d.out.AvailableBuffer(), d.prefix...), text)); err != nil {
			return err
		}
	}
	d.texts = d.texts[:0]
	return nil
}

func (d *dumper) endLine(line []byte) error {
	if d.asJSON {
		line = append(line, '}')
	}
	_, err := d.out.Write(append(line, '\n'))
	return err
}

// appendItem starts a line.
func (d *dumper) appendItem(dst []byte, item uint64) ([]byte, error) {
	if d.asJSON {
		dst = append(dst, `{"item":`...)
	}
	names := d.names[""]
	if names == nil {
		return d.appendID(dst, item), nil
	}
	if names[item] == "" {
		return dst, d.Nameless("", item)
	}
	return d.appendText(dst, names[item]), nil
}

func (d *dumper) appendID(dst []byte, id uint64) []byte {
	if d.asJSON {
		return append(strconv.AppendUint(append(dst, '"'), id, 10), '"')
	}
	return strconv.AppendUint(dst, id, 10)
}

func (d *dumper) appendText(dst []byte, text string) []byte {
	if d.asJSON {
		return appendJSONString(dst, []byte(text))
	}
	if d.spreadsheet && strings.ContainsAny(strings.TrimSpace(text + "x")[:1], "=+-@") {
		text = "'" + text
	}
	// Spaces at either end are quoted too, or a load would trim them.
	if strings.ContainsAny(text, `,"`) || strings.TrimSpace(text) != text {
		text = `"` + strings.ReplaceAll(text, `"`, `""`) + `"`
	}
	return append(dst, text...)
}
