package server

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/roster/roster"
	"github.com/roster/roster/ingest"
	"github.com/roster/roster/internal/job"
)

const (
	maxBodyBytes = 1 << 30 // once decompressed
	// maxBodies bounds the memory of bodies that are being read, or await a commit.
	// Those up to tinyBytes, such as a pause, are not counted.
	maxBodies = 64
	tinyBytes = 16 << 10
	// stallTime is how long a client may send nothing.
	stallTime = 30 * time.Second
	turnWait  = time.Second
)

func (s *server) events(w http.ResponseWriter, r *http.Request) {
	j, post := s.jobOf(w, r), (*job.Job).Post
	if j == nil {
		return
	}
	for key, values := range r.URL.Query() {
		if post = (*job.Job).PostAndWait; key != "wait" || values[0] != "published" {
			refuse(w, http.StatusBadRequest, "the only parameter is wait=published")
			return
		}
	}
	body := &bodyReader{in: r.Body, control: http.NewResponseController(w), ended: func() {}}
	encoding := strings.ToLower(r.Header.Get("Content-Encoding"))
	switch {
	case encoding != "" && encoding != "identity" && encoding != "gzip" && encoding != "x-gzip":
		refuse(w, http.StatusUnsupportedMediaType, "the Content-Encoding must be gzip, or none")
		return
	case r.ContentLength > maxBodyBytes:
		s.fail(w, body, &http.MaxBytesError{})
		return
	case r.ContentLength < 0 || r.ContentLength > tinyBytes:
		select {
		case s.bodies <- struct{}{}:
			body.ended = sync.OnceFunc(func() { <-s.bodies })
			defer body.ended()
		case <-time.After(turnWait):
			s.fail(w, body, ingest.ErrBusy)
			return
		}
	}
	text := io.NopCloser(body)
	if strings.HasSuffix(encoding, "gzip") {
		var err error
		if text, err = gzip.NewReader(body); err != nil {
			refuse(w, http.StatusBadRequest, "the body is not gzip: %v", err)
			return
		}
	}
	posted, err := post(j, r.Context(), unreadable{http.MaxBytesReader(w, text, maxBodyBytes)})
	if err != nil {
		s.fail(w, body, err)
		return
	}
	answer(w, http.StatusOK, posted)
}

func (s *server) fail(w http.ResponseWriter, body io.Reader, err error) {
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		refuse(w, http.StatusRequestEntityTooLarge, "the body is larger than the limit of %d MiB; nothing was taken", maxBodyBytes>>20)
		return
	}
	// Many clients read no answer before they have sent everything.
	_, _ = io.CopyN(io.Discard, body, maxBodyBytes)
	bad, isBadLine := errors.AsType[ingest.BadLine](err)
	switch {
	case errors.Is(err, job.ErrNotPublished):
		refuse(w, http.StatusServiceUnavailable, "%v", err)
	case errors.Is(err, ingest.ErrBusy):
		w.Header().Set("Retry-After", "1")
		refuse(w, http.StatusTooManyRequests, "%v", err)
	case isBadLine:
		answer(w, http.StatusBadRequest, problem{bad.Error() + "; nothing was taken", bad.Reject.Line})
	case errors.Is(err, roster.ErrInput):
		refuse(w, http.StatusBadRequest, "%v; nothing was taken", err)
	default:
		s.log.Error("a body could not be landed", "cause", err)
		refuse(w, http.StatusInternalServerError, "the events may not have landed, and are safe to send again; the log has the cause")
	}
}

// bodyReader ends a request whose client stalls.
type bodyReader struct {
	in      io.Reader
	control *http.ResponseController
	ended   func()
}

func (b *bodyReader) Read(p []byte) (int, error) {
	_ = b.control.SetReadDeadline(time.Now().Add(stallTime)) // a dead connection fails the read
	n, err := b.in.Read(p)
	if errors.Is(err, io.EOF) {
		_ = b.control.SetReadDeadline(time.Time{}) // or it would cancel a long wait
		b.ended()
	}
	return n, err
}

// unreadable makes a failure to read a body the client's.
type unreadable struct{ io.Reader }

func (u unreadable) Read(p []byte) (int, error) {
	n, err := u.Reader.Read(p)
	if err != nil && err != io.EOF { //nolint:errorlint // io.Reader returns it as it is
		err = roster.Inputf("the body is cut short or damaged: %w", err)
	}
	return n, err
}
