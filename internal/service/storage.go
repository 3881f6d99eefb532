package service

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/roster/roster/objstore/hdfs"
	"github.com/roster/roster/objstore/location"
	"github.com/roster/roster/objstore/s3"
)

// The logins of the servers, and the one bucket.
const (
	HDFSUser  = "roster"
	AccessKey = "roster-test-access"
	SecretKey = "roster-test-secret"
	Bucket    = "roster"
)

// HDFS is a name node and a data node.
type HDFS struct {
	Process
	Address  string // of the name node
	web      string
	kerberos *hdfs.Kerberos
}

// StartHDFS returns once a file can be written.
func StartHDFS(ctx context.Context, dir string) (*HDFS, error) {
	return startHDFS(ctx, dir, nil, freePorts(2))
}

// StartSecureHDFS is StartHDFS with a KDC, and with all traffic encrypted.
func StartSecureHDFS(ctx context.Context, dir string) (*HDFS, error) {
	return startHDFS(ctx, dir, &hdfs.Kerberos{Principal: HDFSUser, Keytab: dir + "/keytab", Conf: dir + "/kdc/krb5.conf"}, freePorts(3))
}

func startHDFS(ctx context.Context, dir string, kerberos *hdfs.Kerberos, ports []int) (*HDFS, error) {
	h := &HDFS{Process{Dir: dir}, Loopback(ports[0]), Loopback(ports[1]), kerberos}
	return h, h.Launch(ctx, func(ctx context.Context) error { return canWrite(ctx, h.URL(), h.Settings()) }, "start-hdfs", withPorts(nil, ports)...)
}

func withPorts(args []any, ports []int) []any {
	for _, port := range ports {
		args = append(args, port)
	}
	return args
}

// URL is the root folder.
func (h *HDFS) URL() string { return "hdfs://" + h.Address }

// Settings reach this cluster, whatever Hadoop configuration the machine has.
func (h *HDFS) Settings() location.Settings {
	return location.Settings{HDFS: hdfs.Settings{User: HDFSUser, Conf: h.Dir + "/conf", Kerberos: h.kerberos}}
}

// Config is the storage key of a config file.
func (h *HDFS) Config() string {
	return fmt.Sprintf("storage: {hdfs: {user: %s, conf: %q}}", HDFSUser, h.Settings().HDFS.Conf)
}

// ErasureCode gives a folder an erasure coding policy, which the Go client cannot.
func (h *HDFS) ErasureCode(ctx context.Context, folder string) error {
	url := fmt.Sprintf("http://%s/webhdfs/v1%s?op=SETECPOLICY&ecpolicy=RS-6-3-1024k&user.name=%s", h.web, folder, HDFSUser)
	request, err := http.NewRequestWithContext(ctx, http.MethodPut, url, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if text, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", response.Status, text)
	}
	return nil
}

// S3 is a SeaweedFS server.
type S3 struct {
	Process
	Address string
}

// StartS3 returns once an object can be written to Bucket.
func StartS3(ctx context.Context, dir string) (*S3, error) {
	ports := freePorts(8)
	s := &S3{Process{Dir: dir}, Loopback(ports[0])}
	admin := awss3.New(awss3.Options{
		BaseEndpoint: aws.String("http://" + s.Address), UsePathStyle: true, Region: "us-east-1", Retryer: aws.NopRetryer{},
		Credentials: credentials.NewStaticCredentialsProvider(AccessKey, SecretKey, ""),
	})
	return s, s.Launch(ctx, func(ctx context.Context) error {
		_, _ = admin.CreateBucket(ctx, &awss3.CreateBucketInput{Bucket: aws.String(Bucket)}) // the write tells
		return canWrite(ctx, s.URL(), s.Settings())
	}, "start-seaweedfs", withPorts([]any{AccessKey, SecretKey}, ports)...)
}

// Stop skips the server's slow leave-taking.
func (s *S3) Stop() {
	s.Kill()
	<-s.ended
}

// URL is the bucket.
func (s *S3) URL() string { return "s3://" + Bucket }

// Settings reach this server.
func (s *S3) Settings() location.Settings {
	keys := func() (s3.Keys, error) { return s3.Keys{Access: AccessKey, Secret: SecretKey}, nil }
	return location.Settings{S3: s3.Settings{Endpoint: "http://" + s.Address, Keys: keys}}
}

// Config is the storage key of a config file.
func (s *S3) Config() string {
	return fmt.Sprintf("storage: {s3: {endpoint: %q, access_key: %s, secret_key: %s}}", "http://"+s.Address, AccessKey, SecretKey)
}

func canWrite(ctx context.Context, url string, settings location.Settings) error {
	settings.Patience.Retry = time.Millisecond
	opener := location.NewOpener(settings)
	defer opener.Close()
	store, err := opener.Open(url)
	if err != nil {
		return err
	}
	return store.Put(ctx, "ready", []byte("ready"))
}
