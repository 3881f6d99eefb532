package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/roster/roster"
	"github.com/roster/roster/delta"
	"github.com/roster/roster/release"
)

type getFlags struct {
	version string
	dim     string
	attrs   bool
}

func (a *app) get() *cobra.Command {
	var f getFlags
	verb := a.onDataset(&cobra.Command{
		Use:   "get ITEM",
		Short: "Print an item's members, one a line",
		Long:  "Get reads the published files alone, and prints the item's members in order,\nwhatever its status.",
		Example: `  roster get 10000085478 | wc -l
  roster get line-7 --dataset ads --dim geo --version 12`,
		Args: cobra.ExactArgs(1), ValidArgsFunction: cobra.NoFileCompletions,
	}, func(ctx context.Context, args []string) error {
		return a.withVersion(ctx, f.version, func(p published) error { return a.runGet(ctx, p, args[0], f) })
	})
	versionFlag(verb, &f.version)
	verb.Flags().StringVar(&f.dim, "dim", "", "`dimension` to print, if the item has several")
	verb.Flags().BoolVar(&f.attrs, "attrs", false, "print the item's attributes instead")
	return verb
}

func (a *app) runGet(ctx context.Context, p published, itemText string, f getFlags) error {
	item, err := parseItem(p.Manifest, itemText)
	if err != nil {
		return err
	}
	if p.Schema.Items == roster.String {
		name, err := p.shelf.Texts(ctx, p.Names[""].Files).Get(item)
		if err != nil {
			return err
		}
		if string(name) != itemText { // another string may have the id
			p.Manifest = &release.Manifest{Version: p.Version, Schema: p.Schema}
		}
	}
	if f.attrs {
		attrs, err := p.shelf.Texts(ctx, p.Attrs.Files).Get(item)
		if attrs == nil {
			attrs = []byte("{}")
		}
		fmt.Fprintf(p.out, "%s\n", attrs)
		return err
	}
	elsewhere := func(f release.File) bool { return f.Last.Item < item || f.First.Item > item }
	if err := p.check(ctx, slices.DeleteFunc(slices.Concat(p.Snapshot, p.Deltas), elsewhere)); err != nil {
		return err
	}
	members := p.shelf.Content(ctx, p.Manifest)
	dim, err := p.pickDim(members, item, f.dim)
	if err != nil {
		return err
	}
	list := listWriter{out: p.out, asJSON: a.asJSON}
	if a.asJSON {
		head, _ := json.Marshal(map[string]any{"item": itemText, "dim": dim, "version": p.Version}) // strings and a number
		fmt.Fprintf(p.out, `%s,"members":[`, head[:len(head)-1])
	}
	if err := p.eachMember(ctx, members, item, dim, list.write); err != nil {
		return err
	}
	if a.asJSON {
		fmt.Fprintln(p.out, "]}")
	} else if list.count == 0 {
		fmt.Fprintf(a.stderr, "item %s has no members in version %d\n", itemText, p.Version)
	}
	return nil
}

func (p published) pickDim(members *release.Cursor, item uint64, asked string) (string, error) {
	if asked != "" {
		if p.Schema.TypeOf(asked) == "" {
			return "", usagef("the dataset has no dimension %q; it has %q", asked, p.Schema.DimNames())
		}
		return asked, nil
	}
	dims, err := members.Dims(item)
	var held []string
	for _, dim := range dims {
		var sum delta.Sum
		if sum, err = members.Sum(item, dim); sum.Count > 0 {
			held = append(held, dim)
		}
	}
	if len(held) > 1 {
		return "", usagef("the item has members in several dimensions; pass --dim with one of %q", held)
	}
	return append(held, roster.DefaultDim)[0], err
}

// eachMember visits a set's members as text, in the order of their type.
func (p published) eachMember(ctx context.Context, members *release.Cursor, item uint64, dim string, visit func(text []byte) error) error {
	var digits []byte
	var texts []string
	names, isString := p.shelf.Texts(ctx, p.Names[dim].Files), p.Schema.TypeOf(dim) == roster.String
	err := members.Scan(roster.SetSpan(item, dim), func(c *delta.Change) error {
		for _, id := range c.Added {
			if !isString {
				digits = strconv.AppendUint(digits[:0], id, 10)
				if err := visit(digits); err != nil {
					return err
				}
				continue
			}
			name, err := names.Get(id)
			if err == nil && name == nil {
				err = p.Nameless(dim, id)
			}
			if err != nil {
				return err
			}
			texts = append(texts, string(name))
		}
		return nil
	})
	slices.Sort(texts)
	for _, text := range texts {
		if err == nil {
			err = visit([]byte(text))
		}
	}
	return err
}
