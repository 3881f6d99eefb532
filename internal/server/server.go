// Package server is the HTTP API of a running process. docs/http.md describes it.
package server

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/roster/roster/internal/job"
)

// DefaultAddress is where the API listens unless it is told otherwise.
const DefaultAddress = "127.0.0.1:7370"

// ErrNeedsToken refuses to open the API to other machines without a token.
var ErrNeedsToken = errors.New("other machines could change the data; set a token in ROSTER_TOKEN or the config file, or listen on 127.0.0.1")

// Listen opens an address. Without a token it must be on loopback.
func Listen(address, token string) (net.Listener, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err == nil && token == "" && !resolved.IP.IsLoopback() {
		err = ErrNeedsToken
	}
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %s: %w", address, err)
	}
	return net.ListenTCP("tcp", resolved)
}

type server struct {
	jobs  map[string]*job.Job
	token string
	log   *slog.Logger
	// bodies has an entry for each that is being taken.
	bodies chan struct{}
}

// New returns a server of started jobs, by dataset.
func New(jobs map[string]*job.Job, token string, log *slog.Logger) *http.Server {
	s := &server{jobs: jobs, token: token, log: log, bodies: make(chan struct{}, maxBodies)}
	metrics, counted := newMetrics(jobs)
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { answer(w, http.StatusOK, map[string]bool{"ok": true}) })
	mux.HandleFunc("GET /readyz", s.ready)
	mux.Handle("GET /metrics", s.guard(metrics))
	mux.Handle("POST /v1/datasets/{name}/events", counted(s.guard(http.HandlerFunc(s.events))))
	mux.Handle("PUT /v1/datasets/{name}/readers/{reader}", s.guard(http.HandlerFunc(s.acknowledge)))
	return &http.Server{
		Handler: http.NewCrossOriginProtection().Handler(mux), ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
		ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
	}
}

// problem is the body of every refusal.
type problem struct {
	Error string `json:"error"`
	Line  uint64 `json:"line,omitempty"`
}

func answer(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the client has left
}

func refuse(w http.ResponseWriter, status int, format string, args ...any) {
	answer(w, status, problem{Error: fmt.Sprintf(format, args...)})
}

// jobOf returns nil once it has refused the request.
func (s *server) jobOf(w http.ResponseWriter, r *http.Request) *job.Job {
	j := s.jobs[r.PathValue("name")]
	if j == nil {
		refuse(w, http.StatusNotFound, "there is no dataset %.80q here; there are %q", r.PathValue("name"), slices.Sorted(maps.Keys(s.jobs)))
	}
	return j
}

// trusts checks the token. Without one it checks the host's name instead, since a
// web page can point a name of its own at loopback.
func (s *server) trusts(r *http.Request) bool {
	if s.token != "" {
		scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		given, wanted := sha256.Sum256([]byte(token)), sha256.Sum256([]byte(s.token))
		return strings.EqualFold(scheme, "Bearer") && subtle.ConstantTimeCompare(given[:], wanted[:]) == 1
	}
	host, _, err := net.SplitHostPort(r.Host)
	if err != nil {
		host = strings.Trim(r.Host, "[]")
	}
	_, err = netip.ParseAddr(host)
	return err == nil || strings.EqualFold(host, "localhost")
}

func (s *server) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case s.trusts(r):
			next.ServeHTTP(w, r)
		case s.token == "":
			refuse(w, http.StatusForbidden, "without a token, the host must be localhost or an IP address")
		default:
			w.Header().Set("WWW-Authenticate", "Bearer")
			refuse(w, http.StatusUnauthorized, "the header Authorization: Bearer TOKEN is missing or wrong")
		}
	})
}

// ready answers anyone, and gives the reasons only to those it trusts.
func (s *server) ready(w http.ResponseWriter, r *http.Request) {
	var problems []string
	for _, name := range slices.Sorted(maps.Keys(s.jobs)) {
		switch report, err := s.jobs[name].Status(r.Context(), job.Status{}); {
		case err != nil:
			problems = append(problems, name+": "+err.Error())
		case report.Run == nil || !report.Run.Ready && len(report.Run.Problems) == 0:
			problems = append(problems, name+": starting")
		default:
			for _, problem := range report.Run.Problems {
				problems = append(problems, name+": "+problem)
			}
		}
	}
	status, body := http.StatusOK, map[string]any{"ready": problems == nil}
	if problems != nil {
		if status = http.StatusServiceUnavailable; s.trusts(r) {
			body["problems"] = problems
		}
	}
	answer(w, status, body)
}
