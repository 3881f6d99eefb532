// Package control carries the verbs that need a store to the process that holds
// it. That process listens on loopback, and leaves its address and a random key
// in a file that only its user can read.
package control

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"time"

	"github.com/roster/roster"
	"github.com/roster/roster/internal/dataset"
	"github.com/roster/roster/internal/job"
	"github.com/roster/roster/internal/pipeline"
)

// ErrNoServer means that no process took the request.
var ErrNoServer = errors.New("no roster run is serving the dataset")

// Verb is a method of a job.
type Verb[Request, Result any] func(*job.Job, context.Context, Request) (Result, error)

type contact struct{ Address, Key string }

// The scratch folder is emptied by whoever takes the store, so no contact goes stale.
func contactPath(p dataset.Place) string { return filepath.Join(p.Scratch(), "control") }

type reply[Result any] struct {
	Result         Result
	Error          string
	Input, Corrupt bool
}

func pathOf[Request any]() string { return "/" + reflect.TypeFor[Request]().Name() }

// Server serves one job's verbs.
type Server struct {
	http  *http.Server
	place dataset.Place
	done  chan struct{}
}

// Serve serves until Close.
func Serve(j *job.Job) (*Server, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	mux, own := http.NewServeMux(), contact{listener.Addr().String(), rand.Text()}
	handle(mux, j, own, (*job.Job).Load)
	handle(mux, j, own, (*job.Job).Rebuild)
	handle(mux, j, own, (*job.Job).Verify)
	handle(mux, j, own, (*job.Job).Backup)
	handle(mux, j, own, (*job.Job).Status)
	handle(mux, j, own, (*job.Job).ListRejects)
	handle(mux, j, own, (*job.Job).Settle)
	handle(mux, j, own, (*job.Job).Replay)
	handle(mux, j, own, (*job.Job).Rollback)
	handle(mux, j, own, (*job.Job).Resume)
	handle(mux, j, own, (*job.Job).Seed)
	text, _ := json.Marshal(own) // two strings
	if err := os.WriteFile(contactPath(j.Place()), text, 0o600); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	s := &Server{&http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}, j.Place(), make(chan struct{})}
	go func() {
		defer close(s.done)
		_ = s.http.Serve(listener) // ends with Close
	}()
	return s, nil
}

// Close lets verbs finish until ctx ends, and then cancels them.
func (s *Server) Close(ctx context.Context) {
	_ = os.Remove(contactPath(s.place))
	if s.http.Shutdown(ctx) != nil {
		_ = s.http.Close()
	}
	<-s.done
}

func handle[Request, Result any](mux *http.ServeMux, j *job.Job, own contact, verb Verb[Request, Result]) {
	mux.HandleFunc("POST "+pathOf[Request](), func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte(own.Key)) != 1 {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		var out reply[Result]
		err := pipeline.Guard(func() error {
			var request Request
			// All of the body is read, or the server would not notice the caller leave.
			var body bytes.Buffer
			_, err := body.ReadFrom(r.Body)
			if err = errors.Join(err, json.Unmarshal(body.Bytes(), &request)); err == nil {
				out.Result, err = verb(j, roster.WithActor(r.Context(), r.URL.Query().Get("actor")), request)
			}
			return err
		})
		if err != nil {
			out.Error, out.Input, out.Corrupt = err.Error(), errors.Is(err, roster.ErrInput), errors.Is(err, roster.ErrCorrupt)
		}
		_ = json.NewEncoder(w).Encode(out) // the caller has left
	})
}

// Served reports whether a process may be serving the dataset.
func Served(p dataset.Place) bool {
	_, err := os.Stat(contactPath(p))
	return err == nil
}

// Call has the process that holds a dataset carry out a request.
func Call[Result, Request any](ctx context.Context, p dataset.Place, request Request) (Result, error) {
	var in reply[Result]
	var to contact
	if text, err := os.ReadFile(contactPath(p)); errors.Is(err, os.ErrPermission) {
		return in.Result, fmt.Errorf("another user's roster run holds the dataset: %w", err)
	} else if json.Unmarshal(text, &to) != nil {
		return in.Result, ErrNoServer
	}
	body, err := json.Marshal(request)
	if err != nil {
		return in.Result, err
	}
	address := "http://" + to.Address + pathOf[Request]() + "?actor=" + url.QueryEscape(roster.Actor(ctx))
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return in.Result, err
	}
	r.Header.Set("Authorization", to.Key)
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(r)
	if failure, ok := errors.AsType[*net.OpError](err); ok && failure.Op == "dial" {
		return in.Result, fmt.Errorf("%w at %s", ErrNoServer, to.Address)
	}
	if err == nil {
		defer response.Body.Close()
		if err = json.NewDecoder(response.Body).Decode(&in); response.StatusCode != http.StatusOK {
			return in.Result, fmt.Errorf("the roster run that holds the dataset answered %s; is it another release?", response.Status)
		}
	}
	switch {
	case err != nil:
		return in.Result, fmt.Errorf("the roster run that holds the dataset did not answer, and may have stopped; the command is safe to run again: %w", err)
	case in.Corrupt:
		return in.Result, roster.Corruptf("%s", in.Error)
	case in.Input:
		return in.Result, roster.Inputf("%s", in.Error)
	case in.Error != "":
		return in.Result, errors.New(in.Error)
	}
	return in.Result, nil
}
