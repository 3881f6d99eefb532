package main

import (
	"compress/gzip"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/pierrec/lz4/v4"
)

func TestFrontendRedirects(t *testing.T) {
	r := start(t)
	put := func(headers ...string) (result loadResult) {
		r.check(r.send(http.MethodPut, loadURL(r.at.HTTP, "dup"), strings.NewReader("1\t2\tx\n"), &result, headers...))
		return result
	}
	if got := put(); got.Status != "FAILED" || !strings.Contains(got.Msg, "100-continue") {
		t.Errorf("without Expect: %+v", got)
	}
	if got := put("Expect", "100-continue", "Authorization", "Basic cm9vdDo="); got.Code != 401 {
		t.Errorf("with a wrong password: %+v", got)
	}
	if got := put("Expect", "100-continue"); got.Status != "Success" || got.NumberLoadedRows != 1 {
		t.Errorf("after the redirect: %+v", got)
	}
	r.load("Fail", "dup", "1\t2\tx", "Authorization", "")

	request, err := http.NewRequest(http.MethodPut, loadURL(r.at.HTTP, "dup"), nil)
	r.check(err)
	request.SetBasicAuth(user, password)
	request.Header.Set("Expect", "100-continue")
	response, err := http.DefaultTransport.RoundTrip(request)
	r.check(err)
	defer response.Body.Close()
	if got, want := response.Header.Get("Location"), loadURL("root:secret@"+r.at.Backend, "dup")+"?"; got != want || response.StatusCode != 307 {
		t.Errorf("%d to %s, want 307 to %s", response.StatusCode, got, want)
	}
}

func TestLoadFormats(t *testing.T) {
	r := start(t)
	for codec, compressor := range map[string]func(io.Writer) io.WriteCloser{
		"lz4": func(w io.Writer) io.WriteCloser { return lz4.NewWriter(w) },
		"gz":  func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) },
	} {
		var body strings.Builder
		w := compressor(&body)
		_, err := io.WriteString(w, codec+"\\t\x01\\N\n")
		r.check(err)
		r.check(w.Close())
		r.load("Success", "dup", body.String(), "compress_type", codec, "columns", "`body`, b, a=-5", "column_separator", `\x01`)
		r.load("Fail", "dup", "1\t2\tplain text", "compress_type", codec)
	}
	r.want("SELECT * FROM d.dup ORDER BY body", `-5,NULL,gz\t -5,NULL,lz4\t`)
}

func TestBadRows(t *testing.T) {
	r := start(t)
	for _, line := range []string{"1\tabcde\t1\t1", "1\ta\t1\tx", "1\ta\t1\t2147483648", "\\N\ta\t1\t1", "1\t\xff\t1\t1", "1\ta\t1"} {
		if got := r.load("Fail", "u", "2\ta\t1\t1\n"+line, "strict_mode", "true"); got.NumberFilteredRows != 1 || got.NumberTotalRows != 2 {
			t.Errorf("%q: %+v", line, got)
		}
	}
	r.want("SELECT k FROM d.u", "")
	r.load("Success", "u", "1\tabcde\t1\t1\n1\tabcdf\t1\tx\nx\ta\t1\t1", "max_filter_ratio", "0.5")
	r.want("SELECT * FROM d.u", "1,abcd,1,NULL")
}

func TestLabels(t *testing.T) {
	r := start(t, "-max-labels", "2")
	r.load("Fail", "dup", "1\t1\tx", "label", "a.b")
	r.load("Fail", "dup", "1\t1\tx", "label", "a", "group_commit", "sync_mode")
	r.load("Fail", "dup", "bad", "label", "a")
	r.wantState("a", "ABORTED")
	r.load("Success", "dup", "1\t1\tx", "label", "a")
	r.load("Success", "dup", "2\t1\tx")
	if got := r.load("Label Already Exists", "dup", "9\t1\tx", "label", "a"); got.ExistingJobStatus != "FINISHED" {
		t.Errorf("%+v", got)
	}
	r.load("Success", "dup", "3\t1\tx")
	r.wantState("a", "UNKNOWN")
	r.want("SELECT a FROM d.dup ORDER BY a", "1 2 3")
}

func TestStuckLoadHoldsItsLabelUntilItsTimeout(t *testing.T) {
	r := start(t, "-max-transactions", "1")
	body, sender := io.Pipe()
	defer sender.Close()
	var stuck loadResult
	ended := make(chan error)
	go func() {
		ended <- r.send(http.MethodPut, loadURL(r.at.Backend, "dup"), body, &stuck, "label", "a", "timeout", "2")
	}()
	r.eventually("the load has begun", func() bool { return r.state("a") == "PREPARE" })
	if got := r.load("Label Already Exists", "dup", "", "label", "a"); got.ExistingJobStatus != "RUNNING" {
		t.Errorf("%+v", got)
	}
	r.wantError("INSERT INTO d.dup VALUES (1, 1, '')", "current running txns on db")
	if err := <-ended; err != nil || !strings.Contains(stuck.Message, "timeout") {
		t.Errorf("%+v, %v", stuck, err)
	}
	r.wantState("a", "ABORTED")
}

func TestLoadLimits(t *testing.T) {
	r := start(t, "-max-versions", "1", "-compact-after", "1h", "-max-body", "10")
	r.load("Fail", "dup", "1\t1\tmore than ten")
	r.load("Success", "dup", "1\t1\tx")
	if got := r.load("Fail", "dup", "1\t1\tx"); !strings.Contains(got.Message, "-235") {
		t.Errorf("%+v", got)
	}
}
