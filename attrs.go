package roster

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode/utf8"
)

// Attrs is an item's attributes in canonical form: a JSON object with sorted
// keys, no white space, numbers as written, and status in lower case.
type Attrs struct {
	JSON   []byte
	Paused bool
}

// ParseAttrs checks the known attributes and returns the canonical form.
func ParseAttrs(text []byte) (Attrs, error) {
	if len(text) > MaxAttrsBytes {
		return Attrs{}, fmt.Errorf("longer than the limit of %d bytes", MaxAttrsBytes)
	}
	var fields map[string]any
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if decoder.Decode(&fields) != nil || fields == nil || !utf8.Valid(text) {
		return Attrs{}, errors.New("not a JSON object")
	}
	if _, err := decoder.Token(); err != io.EOF {
		return Attrs{}, errors.New("has text after the JSON object")
	}
	if depth(fields) > MaxNesting {
		return Attrs{}, fmt.Errorf("nested deeper than the limit of %d levels", MaxNesting)
	}
	if status, ok := fields["status"].(string); ok {
		fields["status"] = strings.ToLower(strings.TrimSpace(status))
	}
	for _, key := range []string{"name", "owner", "status", "starts", "ends", "parent", "group", "requires"} {
		if value := fields[key]; value != nil {
			if err := checkAttr(key, value); err != nil {
				return Attrs{}, fmt.Errorf("%s: %w", key, err)
			}
		}
	}
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(fields); err != nil {
		return Attrs{}, err
	}
	return Attrs{JSON: bytes.TrimSpace(out.Bytes()), Paused: fields["status"] == "paused"}, nil
}

func checkAttr(key string, value any) error {
	_, isText := value.(string)
	_, isNumber := value.(json.Number)
	switch key {
	case "status":
		if value != "active" && value != "paused" {
			return errors.New("not active or paused")
		}
	case "starts", "ends":
		_, err := ParseTime(fmt.Sprint(value), time.UTC)
		return err
	case "group":
		if _, ok := value.(bool); !ok {
			return errors.New("not true or false")
		}
	case "requires":
		if _, ok := value.([]any); !ok {
			return errors.New("not a list of dimensions")
		}
	default:
		if !isText && !isNumber {
			return errors.New("not a string or a number")
		}
	}
	return nil
}

func depth(value any) int {
	deepest := 0
	switch value := value.(type) {
	case map[string]any:
		for _, child := range value {
			deepest = max(deepest, depth(child))
		}
	case []any:
		for _, child := range value {
			deepest = max(deepest, depth(child))
		}
	default:
		return 0
	}
	return deepest + 1
}
