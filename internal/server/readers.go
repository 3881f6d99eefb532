package server

import (
	"encoding/json"
	"net/http"
	"time"

	"github.com/roster/roster/release"
)

const maxAckBytes = 16 << 10

// acknowledge stores the report of a reader that cannot write to the output.
func (s *server) acknowledge(w http.ResponseWriter, r *http.Request) {
	j := s.jobOf(w, r)
	if j == nil {
		return
	}
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(stallTime)) // a dead connection fails the read
	var ack release.Ack
	err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxAckBytes)).Decode(&ack)
	if err == nil {
		err = ack.Check()
	}
	switch now := time.Now().UTC(); {
	case err != nil:
		refuse(w, http.StatusBadRequest, "the body is no acknowledgement of up to %d KiB: %v", maxAckBytes>>10, err)
	case ack.Name != r.PathValue("reader"):
		refuse(w, http.StatusBadRequest, "the body names the reader %q, and the path another", ack.Name)
	default:
		ack.At, ack.Expires = now, now.Add(ack.Expires.Sub(ack.At)) // so the reader's clock does not matter
		if err := release.PutAck(r.Context(), j.Out, ack); err != nil {
			s.log.Error("an acknowledgement could not be stored", "cause", err)
			refuse(w, http.StatusInternalServerError, "the acknowledgement could not be stored; the log has the cause")
			return
		}
		answer(w, http.StatusOK, map[string]bool{"ok": true})
	}
}
