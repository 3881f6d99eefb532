package doris

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/roster/roster/delta"
	"github.com/roster/roster/detail/detailtest"
	"github.com/roster/roster/internal/shared"
)

var must = detailtest.Must

type recordedReply struct {
	Name string
	Body json.RawMessage
}

func vectors(t *testing.T) (v struct {
	Bitmaps []struct {
		Type, Base64 string
		Values       []uint64
	}
	Loads  []recordedReply `json:"stream_load"`
	States []recordedReply `json:"get_load_state"`
},
) {
	text, err := os.ReadFile(shared.Path(t, "../contracts/doris-vectors.json"))
	must(t, errors.Join(err, json.Unmarshal(text, &v)))
	return v
}

func TestEveryRecordedBitmapDecodes(t *testing.T) {
	forms := map[string]bool{}
	for _, b := range vectors(t).Bitmaps {
		forms[b.Type] = true
		if got, err := new(decoder).appendCell([]uint64{1 << 60}, []byte(b.Base64), 100); err != nil || !slices.Equal(got[1:], b.Values) {
			t.Errorf("%s %s gave %v, %v", b.Type, b.Base64, got, err)
		}
		whole, _ := base64.StdEncoding.DecodeString(b.Base64)
		for size := range whole {
			if got, err := new(decoder).appendCell(nil, base64.StdEncoding.AppendEncode([]byte{}, whole[:size]), 100); err == nil {
				t.Errorf("%s cut to %d bytes gave %v", b.Type, size, got)
			}
		}
	}
	if len(forms) != 9 {
		t.Errorf("the forms are %v", forms)
	}
}

func FuzzBitmap(f *testing.F) {
	f.Add([]byte{setForm, 2, 9, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0})
	f.Add([]byte{setV2Form, 255, 255, 255, 255})
	f.Add(append([]byte{bitmap64Form, 2}, new(delta.Encoder).Append(nil, []uint64{1, 1 << 40})[8:]...))
	f.Add([]byte{native64Form, 1, 0, 0, 0, 0, nativeArray, 1, 0, 0, 0, 7, 0, 0, 0})
	f.Fuzz(func(t *testing.T, data []byte) {
		got, err := new(decoder).appendCell(nil, base64.StdEncoding.AppendEncode([]byte{}, data), 1000)
		if len(got) > 1000+len(data)+1<<17 || err == nil && !delta.Ascends(got) {
			t.Fatalf("got %d members, %v", len(got), err)
		}
	})
}

// scripted is a front end and a back end that answer with given bodies, the last for ever.
type scripted struct {
	loads, states []string
	sent, asked   atomic.Int64
}

const password = "p@ss/word"

func (s *scripted) session(t *testing.T) session {
	next := func(w http.ResponseWriter, bodies []string, count *atomic.Int64) {
		_, _ = io.WriteString(w, bodies[min(int(count.Add(1)), len(bodies))-1])
	}
	backend := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, given, _ := r.BasicAuth(); given != password {
			t.Errorf("the back end got the password %q", given)
		}
		_, _ = io.Copy(io.Discard, r.Body)
		next(w, s.loads, &s.sent)
	}))
	frontend := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			next(w, s.states, &s.asked)
			return
		}
		w.Header().Set("Location", "http://root:"+password+"@"+backend.Listener.Addr().String()+r.URL.Path+"?")
		w.WriteHeader(http.StatusTemporaryRedirect)
	}))
	t.Cleanup(backend.Close)
	t.Cleanup(frontend.Close)
	_, port, _ := net.SplitHostPort(frontend.Listener.Addr().String())
	address, err := ParseAddress("doris://root:" + password + "@127.0.0.1/db?http_port=" + port)
	must(t, err)
	address.Patience = 150 * time.Millisecond
	return session{Cluster: &Cluster{address: address, http: &http.Transport{ExpectContinueTimeout: time.Second}}, workload: &workload{}}
}

func TestEveryRecordedReplyIsHandled(t *testing.T) {
	v, bodies := vectors(t), map[string]string{}
	for _, r := range slices.Concat(v.Loads, v.States) {
		bodies[r.Name] = strings.Replace(string(r.Body), "2648834", "10", 1) // every load here has ten rows
	}
	used := map[string]bool{}
	pick := func(names string) (picked []string) {
		for name := range strings.FieldsSeq(names) {
			picked, used[name] = append(picked, bodies[name]), true
		}
		return picked
	}
	for _, c := range []struct {
		loads, states string
		sent, asked   int64
		failure       string
	}{
		{"success", "", 1, 0, ""},
		{"publish_timeout", "committed committed visible", 1, 3, ""},
		{"publish_timeout", "no_label unknown_database unknown", 1, 3, ""},
		{"label_exists_finished", "committed visible", 1, 2, ""},
		{"label_exists_running success", "prepare aborted", 2, 2, ""},
		{"label_exists_precommitted", "precommitted visible", 1, 2, ""},
		{"fail_timeout", "visible", 1, 1, ""},
		{"fail_timeout success", "unknown", 2, 1, ""},
		{"fail_too_many_versions success", "aborted", 2, 1, ""},
		{"fail_too_many_versions", "aborted", 3, 3, "-235"},
		{"be_no_auth", "", 1, 0, "no valid Basic authorization"},
		{"be_label_with_group_commit", "", 1, 0, "group_commit"},
		{"fe_no_expect_header", "", 1, 0, "100-continue"},
		{"fe_bad_password", "", 1, 0, "Unauthorized"},
	} {
		server := &scripted{loads: pick(c.loads), states: pick(c.states)}
		err := server.session(t).load(t.Context(), "members", "a", []byte(strings.Repeat("1\n", 10)))
		if (err == nil) != (c.failure == "") || err != nil && (!strings.Contains(err.Error(), c.failure) || strings.Contains(err.Error(), password)) ||
			server.sent.Load() != c.sent || server.asked.Load() != c.asked {
			t.Errorf("%+v: sent %d, asked %d, and got %v", c, server.sent.Load(), server.asked.Load(), err)
		}
	}
	for name := range bodies {
		if !used[name] {
			t.Errorf("%s is not tried", name)
		}
	}
	short := &scripted{loads: pick("success")}
	if err := short.session(t).load(t.Context(), "members", "a", []byte(strings.Repeat("1\n", 11))); err == nil {
		t.Error("a load that lost a row has passed")
	}
}

func TestWhichFailuresAreTriedAgain(t *testing.T) {
	for text, want := range map[string]bool{
		"tablet 5 has no queryable replicas. err: replica 6's backend 7 does not exist or not alive": true,
		"[MEM_LIMIT_EXCEEDED] process memory used":                                                   true,
		"query waiting queue is full":                                                                true,
		"Table [t] does not exist in database [d]":                                                   false,
		"LOAD command denied to user":                                                                false,
	} {
		if mayPass(remote(errors.New(text), false)) != want {
			t.Errorf("%s: want %v", text, want)
		}
	}
}

func TestRedirects(t *testing.T) {
	from := &url.URL{Scheme: "https", Host: "fe.test:8030", Path: "/api/db/t/_stream_load"}
	for location, want := range map[string]string{
		"http://root:a@b/c@be.test:8040/api/db/t/_stream_load?": "https://be.test:8040/api/db/t/_stream_load",
		"http://root:secret@127.0.0.1:8040" + from.Path:         "",
		"http://root:secret@[fe80::1]:8040" + from.Path:         "",
		"http://root:secret@be.test:8040/elsewhere":             "",
		"secret": "",
	} {
		to, err := new(Cluster).redirected(from, location, true)
		if err == nil && to.String() != want || err != nil && (want != "" || strings.Contains(err.Error(), "secret")) {
			t.Errorf("%s gave %v, %v", location, to, err)
		}
	}
}

func TestAddresses(t *testing.T) {
	a, err := ParseAddress("doris://me:p@ss/w?rd%21@fe1,fe2:9031/ads?buckets=64&lease=3s")
	if must(t, err); a.String() != "doris://fe1:9030,fe2:9031/ads" || a.User != "me" || a.Password() != "p@ss/w?rd!" || a.Buckets != 64 || a.Lease != 3*time.Second {
		t.Errorf("got %+v", a)
	}
	if shown := fmt.Sprintf("%v %+v %#v", a, a, a); strings.Contains(shown, "p@ss") {
		t.Error(shown)
	}
	for _, bad := range []string{
		"mysql://me:secret@fe/db", "doris://me:secret/db", "doris://me:secret@fe", "doris://me:secret%@fe/db", "doris://me:secret@fe/d`b",
		"doris://fe/db?password=secret", "doris://fe/db?secret", "doris://fe/db?lease=secret", "doris://fe/db?stream_group=a'secret",
	} {
		if _, err := ParseAddress(bad); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s gave %v", bad, err)
		}
	}
}

func TestAnOutsideFilesKeysStayOutOfErrors(t *testing.T) {
	f := File{Properties: map[string]string{"s3.secret_key": "hush", "s3.access_key": "who", "uri": "s3://b/f"}}
	if got := f.hide(errors.New(`near "hush", "who" and s3://b/f`)).Error(); got != `near "***", "***" and s3://b/f` {
		t.Error(got)
	}
}
