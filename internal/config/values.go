package config

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"go.yaml.in/yaml/v3"

	"github.com/roster/roster"
)

func invalid(node *yaml.Node, want string) error {
	return fmt.Errorf("line %d: %q is not %s", node.Line, node.Value, want)
}

func oneOf[T ~string](into *T, node *yaml.Node, choices ...T) error {
	if *into = T(strings.ToLower(node.Value)); slices.Contains(choices, *into) {
		return nil
	}
	want := string(choices[len(choices)-2] + " or " + choices[len(choices)-1])
	for _, choice := range slices.Backward(choices[:len(choices)-2]) {
		want = string(choice) + ", " + want
	}
	return invalid(node, want)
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

// Size is a number of bytes, such as 512KiB.
type Size int

// UnmarshalYAML implements yaml.Unmarshaler.
func (s *Size) UnmarshalYAML(node *yaml.Node) error {
	n, err := humanize.ParseBytes(node.Value)
	if *s = Size(n); err != nil || n < 1<<10 || n > 32<<20 {
		return invalid(node, "a size from 1KiB to 32MiB")
	}
	return nil
}

// Duration is a length of time. The zero value stands for the default.
type Duration time.Duration

// ParseDuration reads a time such as 1s, 5m or 30d.
func ParseDuration(text string) (Duration, bool) {
	if days, err := strconv.ParseUint(strings.TrimSuffix(text, "d"), 10, 16); err == nil && strings.HasSuffix(text, "d") {
		text = fmt.Sprint(24*days, "h")
	}
	d, err := time.ParseDuration(text)
	return Duration(d), err == nil && d >= time.Millisecond
}

// UnmarshalYAML implements yaml.Unmarshaler.
func (d *Duration) UnmarshalYAML(node *yaml.Node) error {
	var ok bool
	if *d, ok = ParseDuration(node.Value); !ok {
		return invalid(node, "a length of time such as 500ms, 1s or 24h")
	}
	return nil
}

// Or returns the duration, or else a default.
func (d Duration) Or(usual time.Duration) time.Duration {
	if d == 0 {
		return usual
	}
	return time.Duration(d)
}

// Timer is how often something is done. It is negative if that is "never".
type Timer struct{ Duration }

// UnmarshalYAML implements yaml.Unmarshaler.
func (t *Timer) UnmarshalYAML(node *yaml.Node) error {
	if strings.EqualFold(node.Value, "never") {
		t.Duration = -1
		return nil
	}
	return t.Duration.UnmarshalYAML(node)
}

// List is several strings, or one.
type List []string

// UnmarshalYAML implements yaml.Unmarshaler.
func (l *List) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind != yaml.ScalarNode {
		return node.Decode((*[]string)(l))
	}
	for part := range strings.SplitSeq(node.Value, ",") {
		*l = append(*l, strings.TrimSpace(part))
	}
	return nil
}

// Secret is given as it is, as {env: NAME} or as {file: PATH}. It is read only
// when it is needed, and never printed.
type Secret struct{ read func() (string, error) }

// UnmarshalYAML implements yaml.Unmarshaler.
func (s *Secret) UnmarshalYAML(node *yaml.Node) error {
	kind, value := "", node.Value
	if node.Kind == yaml.MappingNode && len(node.Content) == 2 {
		kind, value = node.Content[0].Value, node.Content[1].Value
	}
	if value == "" || kind != "" && kind != "env" && kind != "file" || strings.HasPrefix(value, "${") {
		return fmt.Errorf("line %d: a secret is its own text, {env: NAME} or {file: PATH}", node.Line)
	}
	s.read = func() (secret string, err error) {
		switch secret = value; kind {
		case "env":
			secret = os.Getenv(value)
		case "file":
			var text []byte
			text, err = os.ReadFile(value)
			secret = strings.TrimRight(string(text), "\r\n")
		}
		if err == nil && secret == "" {
			err = fmt.Errorf("the secret in %s %s is empty or not set", kind, value)
		}
		return secret, err
	}
	return nil
}

// Read returns the secret, or "" if none is set.
func (s Secret) Read() (string, error) {
	if s.read == nil {
		return "", nil
	}
	return s.read()
}
