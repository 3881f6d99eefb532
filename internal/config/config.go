// Package config reads the optional YAML file. docs/configuration.md lists its keys.
package config

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/roster/roster"
	"github.com/roster/roster/adapter"
	"github.com/roster/roster/objstore/location"
)

const (
	// DefaultMemory is the resident memory that a process aims to stay under.
	DefaultMemory = 1 << 30
	minMemory     = 128 << 20
)

// Config is the whole file.
type Config struct {
	Memory   Bytes  `yaml:"memory"`
	Listen   string `yaml:"listen"`
	Token    Secret `yaml:"token"`
	Store    `yaml:",inline"`
	Storage  Storage            `yaml:"storage"`
	Datasets map[string]Dataset `yaml:"datasets"`
}

// Dataset is one dataset's settings.
type Dataset struct {
	Items  Type                 `yaml:"items"`
	Dims   map[string]Dimension `yaml:"dims"`
	Order  Ordering             `yaml:"order"`
	Zone   Zone                 `yaml:"zone"`
	Output string               `yaml:"output"`
	Store  `yaml:",inline"`

	Sources      map[string]Source `yaml:"sources"`
	Window       Duration          `yaml:"window"`
	Sweep        Duration          `yaml:"sweep"`
	Rates        []Rate            `yaml:"rates"`
	CheckEvery   Timer             `yaml:"check_every"`
	RebuildEvery Timer             `yaml:"rebuild_every"`
	Archive      bool              `yaml:"archive"`
	Deltas       *Deltas           `yaml:"deltas"`
	Notices      *Topic            `yaml:"notices"`

	Releases         `yaml:",inline"`
	TombstoneHorizon Duration `yaml:"tombstone_horizon"`

	// Inherited has what a dataset that is being replayed had decided by itself.
	Inherited roster.Schema `yaml:"-"`
}

// Rate publishes the named items, or those above a size, less often.
type Rate struct {
	Items []string `yaml:"items"`
	Above uint64   `yaml:"above"`
	Every Duration `yaml:"every"`
}

// Deltas is the topic that each version's change is sent to.
type Deltas struct {
	Topic `yaml:",inline"`
	Chunk Size `yaml:"chunk"`
}

// Dimension declares a dimension.
type Dimension struct {
	Type Type `yaml:"type"`
}

// Read parses a file strictly. An empty path gives the defaults.
func Read(path string) (Config, error) {
	c := Config{Memory: DefaultMemory}
	if path == "" {
		return c, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return c, err
	}
	defer file.Close()
	decoder := yaml.NewDecoder(file)
	decoder.KnownFields(true)
	if err = decoder.Decode(&c); err == nil || errors.Is(err, io.EOF) {
		err = c.check()
	}
	if err != nil {
		text := unknownKey.ReplaceAllString(err.Error(), `unknown key "$1"`)
		return c, roster.Inputf("%s: %s", path, unknownAnchor.ReplaceAllString(text, "a value begins with *, and names no anchor; put it in quotes"))
	}
	return c, nil
}

var (
	unknownKey    = regexp.MustCompile(`field (.+) not found in type \S+`)
	unknownAnchor = regexp.MustCompile(`unknown anchor .*`) // it may be a secret
	datasetName   = regexp.MustCompile(`^[\pL\pN][\pL\pN_.-]*$`)
)

// CheckName reports why name cannot be a dataset's. It becomes a folder's name.
func CheckName(name string) error {
	if !datasetName.MatchString(name) || utf8.RuneCountInString(name) > 64 {
		return fmt.Errorf("the dataset name %q must be 1 to 64 letters, digits and _ . - and start with a letter or digit", name)
	}
	return nil
}

func (c Config) check() error {
	if err := c.Storage.check(); err != nil {
		return fmt.Errorf("storage: %w", err)
	}
	for name, d := range c.Datasets {
		if err := CheckName(name); err != nil {
			return err
		}
		if err := d.Check(); err != nil {
			return fmt.Errorf("dataset %s: %w", name, err)
		}
	}
	return nil
}

// Check reports why the settings cannot work.
func (d Dataset) Check() error {
	for dim := range d.Dims {
		if err := roster.CheckDim(dim); err != nil {
			return fmt.Errorf("the dimension %q is %w", dim, err)
		}
	}
	if err := location.Check(d.Output); err != nil {
		return fmt.Errorf("output: %w", err)
	}
	for i, rate := range d.Rates {
		if rate.Every == 0 || len(rate.Items) == 0 && rate.Above == 0 {
			return fmt.Errorf("rate %d needs every, and items or above", i+1)
		}
	}
	for name, source := range d.Sources {
		if err := source.check(name, d); err != nil {
			return fmt.Errorf("source %s: %w", name, err)
		}
	}
	if d.Notices != nil {
		if err := d.Notices.check(); err != nil {
			return fmt.Errorf("notices: %w", err)
		}
	}
	if d.Deltas != nil {
		if err := d.Deltas.check(); err != nil {
			return fmt.Errorf("deltas: %w", err)
		}
	}
	return nil
}

// Rules returns what the dataset declares about its events.
func (d Dataset) Rules() adapter.Rules {
	schema := roster.Schema{Order: roster.Ordering(d.Order), Items: roster.Type(d.Items), Dims: map[string]roster.Type{}}
	for _, source := range d.Sources {
		if source.IsCDC() {
			schema.Order = roster.Clock
		}
	}
	for name, dim := range d.Dims {
		if schema.Dims[name] = roster.Type(dim.Type); dim.Type == "" {
			schema.Dims[name] = roster.Int
		}
	}
	schema.Order, schema.Items = cmp.Or(schema.Order, d.Inherited.Order), cmp.Or(schema.Items, d.Inherited.Items)
	if len(d.Dims) == 0 {
		maps.Copy(schema.Dims, d.Inherited.Dims)
	}
	return adapter.Rules{Schema: schema, Closed: len(d.Dims) > 0}
}

// ForReplay returns the settings for reading all sources anew, into a dataset
// that keeps the old one's schema where these say nothing.
func (d Dataset) ForReplay(old roster.Schema) Dataset {
	d.Order, d.Inherited, d.Sources = Ordering(d.Rules().Schema.Order), old, maps.Clone(d.Sources)
	for name, source := range d.Sources {
		if source.Kafka != nil {
			source.Kafka = &Consumer{Topic: source.Kafka.Topic}
			d.Sources[name] = source
		}
	}
	return d
}

// Meaning is the same for two settings that make the same events of the same input.
func (d Dataset) Meaning() string {
	parts := map[string]any{"": []any{d.Items, d.Dims, d.Order, fmt.Sprint(d.Zone.Location)}}
	for name, s := range d.Sources {
		var from any
		switch {
		case s.Kafka != nil:
			from = s.Kafka.Name
		case s.Hive != nil:
			from = []any{s.Hive.Columns, s.Hive.Separator}
		default:
			from = s.Folder.Columns
		}
		parts[name] = []any{from, s.format(), s.mappings()}
	}
	text, _ := json.Marshal(parts) // only strings
	return fmt.Sprintf("%x", sha256.Sum256(text))
}
