// Package dialect parses the statements of Doris. It leaves a query as text in
// MySQL's syntax, for the SQL engine to parse.
package dialect

import (
	"errors"
	"strings"
)

type kind int

const (
	end kind = iota
	word
	number
	quotedName
	quotedText
	hint
	symbol
)

type token struct {
	kind kind
	text string // without quotes and escapes
	raw  string
	// spaced says that something separates it from the token before.
	spaced bool
}

// is reports whether the token is the given keyword or symbol.
func (t token) is(text string) bool {
	return (t.kind == word || t.kind == symbol) && strings.EqualFold(t.text, text)
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isWordByte(c byte) bool {
	return isDigit(c) || 'a' <= c|0x20 && c|0x20 <= 'z' || c == '_' || c == '$' || c >= 0x80
}

func tokenize(rest string) ([]token, error) {
	var tokens []token
	spaced := false
	for rest != "" {
		t, size := token{kind: symbol, text: rest[:1], spaced: spaced}, 1
		switch c := rest[0]; {
		case c <= ' ':
			rest, spaced = rest[1:], true
			continue
		case strings.HasPrefix(rest, "--"):
			_, rest, _ = strings.Cut(rest, "\n")
			spaced = true
			continue
		case strings.HasPrefix(rest, "/*"):
			comment, after, closed := strings.Cut(rest[2:], "*/")
			if !closed {
				return nil, errors.New("unclosed comment")
			}
			if body, ok := strings.CutPrefix(comment, "+"); ok {
				tokens = append(tokens, token{kind: hint, text: body})
			}
			rest, spaced = after, true
			continue
		case c == '`' || c == '\'' || c == '"':
			if t.text, size = unquote(rest); size == 0 {
				return nil, errors.New("unclosed quote")
			}
			if t.kind = quotedText; c == '`' {
				t.kind = quotedName
			}
		case isWordByte(c):
			for size < len(rest) && isWordByte(rest[size]) {
				size++
			}
			if t.kind, t.text = word, rest[:size]; strings.Trim(t.text, "0123456789") == "" {
				t.kind = number
			}
		}
		t.raw, rest, spaced = rest[:size], rest[size:], false
		tokens = append(tokens, t)
	}
	return tokens, nil
}

// unquote reads the quoted token at the start of s. Its size is 0 if it is not closed.
func unquote(s string) (text string, size int) {
	const escapes, meanings = "0bnrtZ", "\x00\b\n\r\t\x1a"
	quote := s[0]
	var out []byte
	for i := 1; i < len(s); i++ {
		c, last := s[i], i+1 == len(s)
		switch {
		case c == quote && (last || s[i+1] != quote):
			return string(out), i + 1
		case c == quote:
			i++
		case c == '\\' && quote != '`' && !last:
			i++
			c = s[i]
			if known := strings.IndexByte(escapes, c); known >= 0 {
				c = meanings[known]
			}
		}
		out = append(out, c)
	}
	return "", 0
}
