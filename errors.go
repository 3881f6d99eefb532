package roster

import "fmt"

// classified adds a class to an error without changing its text.
type classified struct {
	error
	class error
}

func (c classified) Unwrap() []error { return []error{c.error, c.class} }

// Inputf formats an error that matches ErrInput.
func Inputf(format string, args ...any) error {
	return classified{fmt.Errorf(format, args...), ErrInput}
}

// Corruptf formats an error that matches ErrCorrupt.
func Corruptf(format string, args ...any) error {
	return classified{fmt.Errorf(format, args...), ErrCorrupt}
}
