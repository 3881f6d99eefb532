// Package httpapi is the HTTP side of the stand-in: Stream Load, the state of
// a label, and the controls for tests.
package httpapi

import (
	"encoding/json"
	"net/http"
	"net/url"

	"github.com/roster/roster/standin/internal/store"
)

const loadRoute = "PUT /api/{db}/{table}/_stream_load"

// API serves the HTTP ports of the frontend and the backend.
type API struct {
	Cluster        *store.Cluster
	User, Password string
	BackendAddress string
}

// Frontend returns the handler of the frontend's port.
func (a *API) Frontend() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc(loadRoute, a.authenticated(a.redirectLoad))
	mux.HandleFunc("GET /api/{db}/get_load_state", a.authenticated(a.loadState))
	mux.HandleFunc("GET /api/health", func(w http.ResponseWriter, _ *http.Request) {
		writeJSON(w, envelope{Msg: "success", Data: map[string]int{"online_backend_num": 1, "total_backend_num": 1}})
	})
	mux.HandleFunc("POST /standin/databases/{db}/faults", a.setFaults)
	mux.HandleFunc("GET /standin/databases/{db}/log", func(w http.ResponseWriter, r *http.Request) {
		writeJSON(w, a.Cluster.Controls(r.PathValue("db")).TakeLog())
	})
	return mux
}

// Backend returns the handler of the backend's port.
func (a *API) Backend() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc(loadRoute, a.streamLoad)
	mux.HandleFunc("GET /api/health", func(w http.ResponseWriter, _ *http.Request) {
		writeJSON(w, statusMessage{"OK", "OK"})
	})
	return mux
}

// envelope is the frontend's usual reply. Like the others it comes with HTTP 200.
type envelope struct {
	Msg   string `json:"msg"`
	Code  int    `json:"code"`
	Data  any    `json:"data"`
	Count int    `json:"count"`
}

// statusMessage is the frontend's reply when it refuses a load.
type statusMessage struct {
	Status string `json:"status"`
	Msg    string `json:"msg"`
}

func writeJSON(w http.ResponseWriter, reply any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(reply) // fails only if the client has left
}

func (a *API) admits(r *http.Request) bool {
	user, password, _ := r.BasicAuth()
	return user == a.User && password == a.Password
}

func (a *API) authenticated(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if !a.admits(r) {
			user, _, _ := r.BasicAuth()
			writeJSON(w, envelope{Msg: "Unauthorized", Code: http.StatusUnauthorized, Data: "Access denied for " + user + "@127.0.0.1"})
			return
		}
		next(w, r)
	}
}

func (a *API) redirectLoad(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Expect") == "" {
		writeJSON(w, statusMessage{"FAILED", "There is no 100-continue header"})
		return
	}
	backend := url.URL{Scheme: "http", User: url.UserPassword(a.User, a.Password), Host: a.BackendAddress, Path: r.URL.Path, ForceQuery: true}
	w.Header().Set("Location", backend.String())
	w.WriteHeader(http.StatusTemporaryRedirect)
}

func (a *API) loadState(w http.ResponseWriter, r *http.Request) {
	label := r.URL.Query().Get("label")
	switch db, err := a.Cluster.Database(r.PathValue("db")); {
	case label == "":
		writeJSON(w, envelope{Msg: "Bad Request", Code: http.StatusForbidden, Data: "No label selected"})
	case err != nil:
		writeJSON(w, envelope{Msg: "Error", Code: 1, Data: unknownDatabase(r).Error()})
	default:
		writeJSON(w, envelope{Msg: "success", Data: db.LabelState(label)})
	}
}

func unknownDatabase(r *http.Request) error {
	return store.Errorf("unknown database, database=%s", r.PathValue("db"))
}

func (a *API) setFaults(w http.ResponseWriter, r *http.Request) {
	var faults store.Faults
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&faults); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	a.Cluster.Controls(r.PathValue("db")).SetFaults(faults)
	writeJSON(w, faults)
}
