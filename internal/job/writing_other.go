//go:build !linux

package job

// isBeingWritten cannot tell here; a file's settling time must do.
func isBeingWritten(string) bool { return false }
