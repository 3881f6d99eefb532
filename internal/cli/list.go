package cli

import (
	"bufio"
	"encoding/json"
)

// listWriter prints members one a line, or as the strings of a JSON array.
type listWriter struct {
	out    *bufio.Writer
	asJSON bool
	count  uint64
}

func (l *listWriter) write(text []byte) error {
	line := l.out.AvailableBuffer()
	switch {
	case !l.asJSON:
		line = append(append(line, text...), '\n')
	case l.count == 0:
		line = appendJSONString(line, text)
	default:
		line = appendJSONString(append(line, ','), text)
	}
	l.count++
	_, err := l.out.Write(line)
	return err
}

func appendJSONString(dst, text []byte) []byte {
	if isDigits(text) {
		return append(append(append(dst, '"'), text...), '"')
	}
	quoted, _ := json.Marshal(string(text)) // cannot fail for a string
	return append(dst, quoted...)
}

func isDigits(text []byte) bool {
	for _, c := range text {
		if c-'0' > 9 {
			return false
		}
	}
	return true
}
