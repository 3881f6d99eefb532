// Package config reads the optional YAML file. docs/configuration.md lists its keys.
package config

import (
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"go.yaml.in/yaml/v3"

	"github.com/roster/roster"
	"github.com/roster/roster/adapter"
)

const (
	// DefaultMemory is the resident memory that a process aims to stay under.
	DefaultMemory = 1 << 30
	minMemory     = 128 << 20
)

// Config is the whole file.
type Config struct {
	Memory   Bytes              `yaml:"memory"`
	Datasets map[string]Dataset `yaml:"datasets"`
}

// Dataset is one dataset's settings.
type Dataset struct {
	Items  Type                 `yaml:"items"`
	Dims   map[string]Dimension `yaml:"dims"`
	Order  Ordering             `yaml:"order"`
	Zone   Zone                 `yaml:"zone"`
	Output string               `yaml:"output"`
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
		return c, roster.Inputf("%s: %s", path, unknownKey.ReplaceAllString(err.Error(), `unknown key "$1"`))
	}
	return c, nil
}

var (
	unknownKey  = regexp.MustCompile(`field (.+) not found in type \S+`)
	datasetName = regexp.MustCompile(`^[\pL\pN][\pL\pN_.-]*$`)
)

// CheckName reports why name cannot be a dataset's. It becomes a folder's name.
func CheckName(name string) error {
	if !datasetName.MatchString(name) || utf8.RuneCountInString(name) > 64 {
		return fmt.Errorf("the dataset name %q must be 1 to 64 letters, digits and _ . - and start with a letter or digit", name)
	}
	return nil
}

func (c Config) check() error {
	for name, d := range c.Datasets {
		if err := CheckName(name); err != nil {
			return err
		}
		for dim := range d.Dims {
			if err := roster.CheckDim(dim); err != nil {
				return fmt.Errorf("dataset %s: the dimension %q is %w", name, dim, err)
			}
		}
		if scheme, _, isURL := strings.Cut(d.Output, "://"); isURL {
			return fmt.Errorf("dataset %s: output must be a folder; %s:// is not supported", name, scheme)
		}
	}
	return nil
}

// Rules returns what the dataset declares about its events.
func (d Dataset) Rules() adapter.Rules {
	schema := roster.Schema{Order: roster.Ordering(d.Order), Items: roster.Type(d.Items), Dims: map[string]roster.Type{}}
	for name, dim := range d.Dims {
		if schema.Dims[name] = roster.Type(dim.Type); dim.Type == "" {
			schema.Dims[name] = roster.Int
		}
	}
	return adapter.Rules{Schema: schema, Closed: len(d.Dims) > 0}
}

func invalid(node *yaml.Node, want string) error {
	return fmt.Errorf("line %d: %q is not %s", node.Line, node.Value, want)
}

func oneOf[T ~string](into *T, node *yaml.Node, a, b T) error {
	if *into = T(strings.ToLower(node.Value)); *into != a && *into != b {
		return invalid(node, string(a+" or "+b))
	}
	return nil
}

// Type is a roster.Type.
type Type roster.Type

// UnmarshalYAML implements yaml.Unmarshaler.
func (t *Type) UnmarshalYAML(node *yaml.Node) error {
	return oneOf(t, node, Type(roster.Int), Type(roster.String))
}

// Ordering is a roster.Ordering.
type Ordering roster.Ordering

// UnmarshalYAML implements yaml.Unmarshaler.
func (o *Ordering) UnmarshalYAML(node *yaml.Node) error {
	return oneOf(o, node, Ordering(roster.Counter), Ordering(roster.Clock))
}

// Zone is a time zone, by its IANA name.
type Zone struct{ Location *time.Location }

// UnmarshalYAML implements yaml.Unmarshaler.
func (z *Zone) UnmarshalYAML(node *yaml.Node) (err error) {
	if z.Location, err = time.LoadLocation(node.Value); err != nil || node.Value == "" {
		return invalid(node, "a time zone such as Asia/Shanghai")
	}
	return nil
}

// Bytes is an amount of memory.
type Bytes int64

// UnmarshalYAML implements yaml.Unmarshaler.
func (b *Bytes) UnmarshalYAML(node *yaml.Node) error {
	n, err := humanize.ParseBytes(node.Value)
	if *b = Bytes(n); err != nil || *b < minMemory {
		return invalid(node, "a size of at least 128MiB")
	}
	return nil
}
