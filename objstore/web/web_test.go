package web_test

import (
	"bytes"
	"errors"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/roster/roster/objstore"
	"github.com/roster/roster/objstore/web"
)

var hasty = web.Settings{Patience: objstore.Patience{Timeout: 200 * time.Millisecond, Retry: time.Nanosecond}}

// serve returns a folder whose URL has secrets.
func serve(t *testing.T, settings web.Settings, handler http.HandlerFunc) *web.Folder {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	folder, err := web.New(strings.Replace(server.URL, "//", "//user:secret@", 1)+"/ads/?token=secret", settings)
	if err != nil {
		t.Fatal(err)
	}
	return folder
}

func TestReadsFromAnyServer(t *testing.T) {
	big := make([]byte, 700_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(big) // never fails
	files := map[string][]byte{"data/1/a #?%41.parquet": big, "CURRENT": []byte("1"), "empty": {}}
	for name, send := range map[string]func(http.ResponseWriter, *http.Request, []byte){
		"with ranges": func(w http.ResponseWriter, r *http.Request, data []byte) {
			http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
		},
		"without ranges": func(w http.ResponseWriter, _ *http.Request, data []byte) {
			w.Header().Set("Content-Length", strconv.Itoa(len(data)))
			_, _ = w.Write(data)
		},
		"without lengths": func(w http.ResponseWriter, _ *http.Request, data []byte) {
			w.(http.Flusher).Flush()
			_, _ = w.Write(data)
		},
	} {
		t.Run(name, func(t *testing.T) {
			var requests atomic.Int32
			folder := serve(t, web.Settings{Header: http.Header{"x-key": {"k"}}}, func(w http.ResponseWriter, r *http.Request) {
				_, password, _ := r.BasicAuth()
				if mayCache := strings.HasSuffix(r.URL.Path, ".parquet"); password != "secret" || r.URL.RawQuery != "token=secret" ||
					r.Header.Get("X-Key") != "k" || mayCache == (r.Header.Get("Cache-Control") == "no-cache") {
					t.Errorf("got %s with %v", r.URL, r.Header)
				}
				switch data, found := files[strings.TrimPrefix(r.URL.Path, "/ads/")]; {
				case requests.Add(1) == 2:
					w.WriteHeader(http.StatusBadGateway)
				case found:
					send(w, r, data)
				default:
					http.NotFound(w, r)
				}
			})
			for path, want := range files {
				got, err := objstore.ReadAll(t.Context(), folder, path)
				size, sizeErr := folder.Size(t.Context(), path)
				if err != nil || sizeErr != nil || !bytes.Equal(got, want) || size != int64(len(want)) {
					t.Fatalf("%s: %d bytes of %d, %v, %v", path, len(got), size, err, sizeErr)
				}
			}
			object, err := folder.Open(t.Context(), "data/1/a #?%41.parquet")
			if err != nil {
				t.Fatal(err)
			}
			defer object.Close()
			tail := make([]byte, 1000)
			if _, err := object.ReadAt(tail, 699_000); err != nil || !bytes.Equal(tail, big[699_000:]) {
				t.Fatalf("the tail differs: %v", err)
			}
			if _, err := folder.Size(t.Context(), "absent"); !errors.Is(err, fs.ErrNotExist) {
				t.Fatalf("got %v", err)
			}
		})
	}
}

func TestFailuresNameTheFileAndNoSecret(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a redirect was followed") }))
	defer elsewhere.Close()
	partial := func(span string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Range", span)
			w.WriteHeader(http.StatusPartialContent)
		}
	}
	for want, handler := range map[string]http.HandlerFunc{
		"timeout":      func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
		"answered 403": func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) },
		"answered 500": func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) },
		"another server": func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, elsewhere.URL+"?token=secret", http.StatusFound)
		},
		"the server sent": partial("bytes 5-9/10"),
		"unexpected EOF":  partial("bytes 0-9/10"),
		"the limit":       partial("bytes 0-262143/99999999999999"),
	} {
		settings := hasty
		if want != "timeout" {
			settings.Patience.Timeout = time.Minute
		}
		_, err := objstore.ReadAll(t.Context(), serve(t, settings, handler), "CURRENT")
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "/ads/CURRENT") || strings.Contains(err.Error(), "secret") {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	unlisted := serve(t, web.Settings{ForbiddenIsMissing: true}, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) })
	for path, want := range map[string]error{"CURRENT": fs.ErrNotExist, "../other/CURRENT": fs.ErrInvalid} {
		if _, err := unlisted.Size(t.Context(), path); !errors.Is(err, want) {
			t.Errorf("%s gave %v", path, err)
		}
	}
	for _, address := range []string{"ftp://user:secret@host/", "http://user:sec ret@host/", "http://user:12/secret@host/", "secret"} {
		if _, err := web.New(address, hasty); err == nil || strings.Contains(err.Error(), "sec") {
			t.Errorf("%s gave %v", address, err)
		}
	}
}
