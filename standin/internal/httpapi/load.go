package httpapi

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/pierrec/lz4/v4"

	"github.com/roster/roster/standin/internal/store"
)

const maxTimeoutSeconds = 259200

// loadReply is the backend's reply.
type loadReply struct {
	TxnID                int64 `json:"TxnId"`
	Label                string
	Comment              string
	TwoPhaseCommit       string
	Status               string
	ExistingJobStatus    string `json:",omitempty"`
	Message              string
	NumberTotalRows      int
	NumberLoadedRows     int
	NumberFilteredRows   int
	NumberUnselectedRows int
	LoadBytes            int64
	LoadTimeMs           int64
	FirstErrorMsg        string `json:",omitempty"`
}

func (a *API) streamLoad(w http.ResponseWriter, r *http.Request) {
	started := time.Now()
	reply := loadReply{TxnID: -1, Label: cmp.Or(r.Header.Get("label"), rand.Text()), TwoPhaseCommit: "false", Status: "Success", Message: "OK"}
	outcome, err := a.load(w, r, &reply)
	entry := store.Entry{Table: r.PathValue("table"), Label: reply.Label, Compress: r.Header.Get("compress_type")}
	if err = cmp.Or(err, outcome.FalseFail); err != nil {
		reply.Status, reply.Message, entry.Error = "Fail", err.Error(), err.Error()
	} else if outcome.State == store.Committed {
		reply.Status, reply.Message = "Publish Timeout", "[PUBLISH_TIMEOUT]transaction commit successfully, BUT data will be visible later"
	}
	if used, ok := errors.AsType[*store.LabelUsedError](err); ok {
		reply.Status, reply.ExistingJobStatus = "Label Already Exists", "FINISHED"
		if used.State == store.Prepare {
			reply.ExistingJobStatus = "RUNNING"
		}
	}
	entry.Rows, entry.Bytes, entry.Status = reply.NumberLoadedRows, reply.LoadBytes, reply.Status
	a.Cluster.Controls(r.PathValue("db")).Record(entry)
	if outcome.LoseReply {
		panic(http.ErrAbortHandler) // net/http's way to close the connection
	}
	if r.Header.Get("Expect") == "" && !errors.Is(err, os.ErrDeadlineExceeded) {
		// A client that is still sending would see a reset in place of the reply.
		_, _ = io.Copy(io.Discard, r.Body)
	}
	reply.LoadTimeMs = time.Since(started).Milliseconds()
	writeJSON(w, reply)
}

// load holds the label from before it reads the body, as Doris does.
func (a *API) load(w http.ResponseWriter, r *http.Request, reply *loadReply) (none store.Outcome, _ error) {
	timeout, err := a.checkRequest(r)
	if err != nil {
		return none, err
	}
	db, err := a.Cluster.Database(r.PathValue("db"))
	if err != nil {
		return none, fmt.Errorf("[ANALYSIS_ERROR]TStatus: %w", unknownDatabase(r))
	}
	table, err := db.Table(r.PathValue("table"))
	if err != nil {
		return none, fmt.Errorf("[ANALYSIS_ERROR]TStatus: %w", store.Errorf("unknown table, tableName=%s", r.PathValue("table")))
	}
	txn, err := db.Begin(table, reply.Label)
	if err != nil {
		return none, err
	}
	defer txn.Abort()
	reply.TxnID = txn.ID
	format, err := newCSVFormat(r.Header, table.Schema)
	if err != nil {
		return none, fmt.Errorf("[ANALYSIS_ERROR]TStatus: %w", err)
	}
	body, err := a.receive(w, r, timeout)
	if reply.LoadBytes = int64(len(body)); err != nil {
		return none, err
	}
	if body, err = decompress(body, r.Header.Get("compress_type")); err != nil {
		return none, fmt.Errorf("[INTERNAL_ERROR]failed to decompress: %w", err)
	}
	rows, err := format.parse(string(body), reply)
	if err != nil {
		return none, err
	}
	return txn.Commit(rows)
}

func (a *API) checkRequest(r *http.Request) (timeout time.Duration, _ error) {
	if _, _, ok := r.BasicAuth(); !ok {
		return 0, errors.New("[INTERNAL_ERROR]no valid Basic authorization")
	}
	if !a.admits(r) {
		return 0, errors.New("[NOT_AUTHORIZED]TStatus: errCode = 2, detailMessage = Access denied for user (using password: YES)")
	}
	if mode := r.Header.Get("group_commit"); mode != "" && mode != "off_mode" {
		if r.Header.Get("label") != "" {
			return 0, errors.New("[INVALID_ARGUMENT]label and group_commit can't be set at the same time")
		}
		return 0, errors.New("the stand-in has no group commit")
	}
	// To ignore one of these would load other rows than Doris does.
	for _, name := range []string{"two_phase_commit", "where", "merge_type", "partial_columns", "hidden_columns", "enclose", "escape", "skip_lines", "trim_double_quotes"} {
		if setting := r.Header.Get(name); setting != "" && setting != "false" {
			return 0, fmt.Errorf("the stand-in does not take the header %s", name)
		}
	}
	if limit := a.Cluster.Limits.BodyBytes; r.ContentLength > limit {
		return 0, bodyTooLarge(limit)
	}
	seconds, err := strconv.Atoi(cmp.Or(r.Header.Get("timeout"), strconv.Itoa(maxTimeoutSeconds)))
	if err != nil || seconds < 1 || seconds > maxTimeoutSeconds {
		return 0, fmt.Errorf("[INVALID_ARGUMENT]Invalid timeout: it must be from 1 to %d seconds", maxTimeoutSeconds)
	}
	return time.Duration(seconds) * time.Second, nil
}

func bodyTooLarge(limit int64) error {
	return fmt.Errorf("[EXCEEDED_LIMIT]body size exceed BE's conf `streaming_load_max_mb` %d bytes. increase it if you are sure this load is reasonable", limit)
}

func (a *API) receive(w http.ResponseWriter, r *http.Request, timeout time.Duration) ([]byte, error) {
	if err := http.NewResponseController(w).SetReadDeadline(time.Now().Add(timeout)); err != nil {
		return nil, err
	}
	limit := a.Cluster.Limits.BodyBytes
	body, err := io.ReadAll(io.LimitReader(r.Body, limit+1))
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return body, store.Errorf("timeout by txn manager: %w", os.ErrDeadlineExceeded)
	case int64(len(body)) > limit:
		return body, bodyTooLarge(limit)
	}
	return body, err
}

func decompress(body []byte, codec string) ([]byte, error) {
	switch strings.ToLower(codec) {
	case "":
		return body, nil
	case "lz4":
		return io.ReadAll(lz4.NewReader(bytes.NewReader(body)))
	case "gz":
		reader, err := gzip.NewReader(bytes.NewReader(body))
		if err != nil {
			return nil, err
		}
		return io.ReadAll(reader)
	}
	return nil, fmt.Errorf("unknown data format, compress_type=%s", codec)
}
