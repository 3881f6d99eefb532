package location_test

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/roster/roster/internal/service"
	"github.com/roster/roster/objstore"
	"github.com/roster/roster/objstore/hdfs"
	"github.com/roster/roster/objstore/location"
)

// at returns settings that reach only an address, be it for HDFS or S3.
func at(t *testing.T, address string, conf ...string) location.Settings {
	settings := (&service.S3{Address: address}).Settings()
	settings.HDFS, settings.S3.Region = hdfs.Settings{Conf: t.TempDir(), User: "etl"}, "eu-1"
	writeConf(t, settings.HDFS.Conf, conf...)
	return settings
}

func TestBadURLsAreNotRepeated(t *testing.T) {
	for _, url := range []string{"s3://key:hush@bucket/x", "s3://key:hush/more@bucket", "s3://b/x?secret=hush", "s3:///hush", "hdfs://me:hush@node/x", "hdfs://a,/hush", "gs://hush"} {
		if err := location.Check(url); err == nil || strings.Contains(err.Error(), "hush") {
			t.Errorf("%s gave %v", url, err)
		}
	}
	for _, url := range []string{"hdfs:///x", "hdfs://a:1,b,[::1]:2/k=%2F", "s3a://b", "some/folder"} {
		must(t, location.Check(url))
	}
}

func TestNothingHangs(t *testing.T) {
	silent, err := net.Listen("tcp", service.Loopback(0))
	must(t, err)
	defer silent.Close()
	for address, want := range map[string]string{silent.Addr().String(): "timeout", service.Loopback(service.FreePort()): "refused"} {
		settings := at(t, address)
		if want == "timeout" {
			settings.Patience = objstore.Patience{Timeout: 50 * time.Millisecond, Retry: 100 * time.Millisecond}
		}
		for _, url := range []string{"hdfs://" + address + "/x", "s3://bucket/x"} {
			start := time.Now()
			_, err := open(t, url, settings).Size(t.Context(), "a")
			if fails(t, err, want); time.Since(start) > 10*time.Second || !strings.Contains(err.Error(), url+"/a") {
				t.Errorf("after %v: %v", time.Since(start), err)
			}
		}
	}
}

func serve(t *testing.T, handle http.HandlerFunc) objstore.Store {
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	return open(t, "s3://bucket/out", at(t, server.Listener.Addr().String()))
}

func TestAStoreThatIgnoresIfNoneMatchIsRefused(t *testing.T) {
	store := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		if !strings.Contains(r.URL.Path, "/.probe-") {
			t.Errorf("it was sent %s %s", r.Method, r.URL)
		}
	})
	fails(t, store.PutIfAbsent(t.Context(), "versions/1", []byte("text")), "ignores If-None-Match")
}

func TestKeysThatAServerQuotesAreHidden(t *testing.T) {
	store := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, fmt.Sprintf("<Error><Code>AccessDenied</Code><Message>%s and %s</Message></Error>", service.AccessKey, service.SecretKey), http.StatusForbidden)
	})
	_, err := store.List(t.Context(), "")
	fails(t, err, "AccessDenied (403): *** and ***")
}

func TestKerberosFilesAreChecked(t *testing.T) {
	address, dir := service.Loopback(service.FreePort()), t.TempDir()
	must(t, errors.Join(os.WriteFile(dir+"/krb5.conf", []byte("[libdefaults]\ndefault_realm = TEST\n"), 0o600), os.WriteFile(dir+"/junk", []byte("\x05\x04hush"), 0o600)))
	for want, k := range map[string]hdfs.Kerberos{
		"principal is unknown":     {},
		"run kinit":                {Service: "nn/_HOST", Cache: dir + "/none"},
		"Invalid credential cache": {Service: "nn/_HOST", Cache: dir + "/junk"},
		"is not a keytab":          {Service: "nn/_HOST", Principal: "etl", Keytab: dir + "/junk"},
		"none: no such file or d":  {Service: "nn/_HOST", Principal: "etl", Keytab: dir + "/none"},
	} {
		settings := at(t, address)
		k.Conf, settings.HDFS.Kerberos = dir+"/krb5.conf", &k
		_, err := open(t, "hdfs://"+address, settings).Size(t.Context(), "a")
		if fails(t, err, want); errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%v passes for a missing object", err)
		}
	}
}

func TestTableFunctions(t *testing.T) {
	plain := at(t, "127.0.0.1:9")
	secure := at(t, "127.0.0.1:9", "dfs.nameservices=lake", "dfs.ha.namenodes.lake=a,b", "dfs.namenode.rpc-address.lake.a=a:1",
		"dfs.namenode.rpc-address.lake.b=b:1", "dfs.namenode.kerberos.principal=nn/_HOST@R")
	secure.HDFS.Kerberos = &hdfs.Kerberos{Principal: "etl/host@R", Keytab: "/etc/etl.keytab"}
	for _, c := range []struct {
		url, name string
		settings  location.Settings
		want      map[string]string
	}{
		{"hdfs://node/t/0", "hdfs", plain, map[string]string{"uri": "hdfs://node:8020/t/0", "fs.defaultFS": "hdfs://node:8020", "hadoop.username": "etl"}},
		{"hdfs://lake/t/0", "hdfs", secure, map[string]string{
			"uri": "hdfs://lake/t/0", "fs.defaultFS": "hdfs://lake", "hadoop.username": "etl", "dfs.nameservices": "lake",
			"dfs.ha.namenodes.lake": "nn1,nn2", "dfs.namenode.rpc-address.lake.nn1": "a:1", "dfs.namenode.rpc-address.lake.nn2": "b:1",
			"dfs.client.failover.proxy.provider.lake": "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider",
			"hadoop.security.authentication":          "kerberos", "hadoop.kerberos.principal": "etl/host@R", "hadoop.kerberos.keytab": "/etc/etl.keytab",
			"dfs.namenode.kerberos.principal": "nn/_HOST@R",
		}},
		{"s3a://b/t/0", "s3", plain, map[string]string{
			"uri": "s3://b/t/0", "s3.endpoint": "http://127.0.0.1:9", "s3.region": "eu-1", "use_path_style": "true",
			"s3.access_key": service.AccessKey, "s3.secret_key": service.SecretKey,
		}},
	} {
		if name, got, err := location.NewOpener(c.settings).TableFunction(t.Context(), c.url); err != nil || name != c.name || !maps.Equal(got, c.want) {
			t.Errorf("%s gave %s(%v): %v", c.url, name, got, err)
		}
	}
}
