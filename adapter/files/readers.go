package files

import (
	"io"
	"sync/atomic"
)

type readFunc func([]byte) (int, error)

func (f readFunc) Read(p []byte) (int, error) { return f(p) }

type readAtFunc func([]byte, int64) (int, error)

func (f readAtFunc) ReadAt(p []byte, offset int64) (int, error) { return f(p, offset) }

// stickyErrors repeats a reader's first error. bufio reports one only once, so
// a peek could otherwise use up the news that a file is damaged.
func stickyErrors(in io.Reader) io.Reader {
	var err error
	return readFunc(func(p []byte) (n int, _ error) {
		if err == nil {
			n, err = in.Read(p)
		}
		return n, err
	})
}

// meter counts the bytes read from files.
type meter struct {
	report func(done, total uint64)
	total  uint64
	done   atomic.Uint64
}

func (m *meter) add(n int) {
	if m.report != nil {
		m.report(m.done.Add(uint64(n)), m.total)
	}
}

func (m *meter) count(n int, err error) (int, error) {
	m.add(n)
	return n, err
}

func (m *meter) reader(in io.Reader) io.Reader {
	return stickyErrors(readFunc(func(p []byte) (int, error) { return m.count(in.Read(p)) }))
}

func (m *meter) readerAt(in io.ReaderAt) io.ReaderAt {
	return readAtFunc(func(p []byte, offset int64) (int, error) { return m.count(in.ReadAt(p, offset)) })
}
