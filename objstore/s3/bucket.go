// Package s3 is an objstore on Amazon S3, or a store that speaks its protocol.
package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"
	"gocloud.dev/blob"
	"gocloud.dev/blob/s3blob"

	"github.com/roster/roster/objstore"
	"github.com/roster/roster/objstore/internal/remote"
)

// Settings override AWS's environment variables and shared files. None is needed.
type Settings struct {
	// Endpoint is the URL of a store other than Amazon's.
	Endpoint string
	Region   string // default: AWS's, else us-east-1
	// PathStyle puts the bucket in the path, not the host name. Default: if there is an endpoint.
	PathStyle *bool
	// Keys is called when the bucket is first used.
	Keys func() (Keys, error)
	// InstanceRole lets keys come from the EC2 metadata service.
	InstanceRole bool
}

// Keys are a login. Token is for temporary ones.
type Keys struct{ Access, Secret, Token string }

// Bucket connects at its first use. It is safe for concurrent use.
type Bucket struct {
	name     string
	settings Settings
	link     *remote.Link
	fenced   atomic.Bool // the store is known to honour If-None-Match

	mu      sync.Mutex
	blobs   *blob.Bucket
	options s3.Options
}

// NewBucket returns a bucket, which must exist.
func NewBucket(name string, settings Settings, patience objstore.Patience) *Bucket {
	return &Bucket{name: name, settings: settings, link: remote.NewLink(patience)}
}

// At returns the store under a prefix.
func (b *Bucket) At(prefix string) objstore.Remote {
	return store{b, remote.Place{Server: "s3://" + b.name, Root: prefix}}
}

func (b *Bucket) loadConfig(ctx context.Context) (aws.Config, error) {
	client := awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) {
		t.DialContext, t.MaxIdleConnsPerHost = b.link.Dial, 32
	})
	options := []func(*config.LoadOptions) error{
		config.WithRegion(b.settings.Region), config.WithDefaultRegion("us-east-1"), config.WithHTTPClient(client), config.WithLogger(logging.Nop{}),
	}
	if !b.settings.InstanceRole {
		options = append(options, config.WithEC2IMDSClientEnableState(imds.ClientDisabled))
	}
	if b.settings.Keys != nil {
		keys, err := b.settings.Keys()
		if err != nil {
			return aws.Config{}, err
		}
		options = append(options, config.WithCredentialsProvider(credentials.NewStaticCredentialsProvider(keys.Access, keys.Secret, keys.Token)))
	}
	c, err := config.LoadDefaultConfig(ctx, options...)
	if err != nil {
		return c, err
	}
	if _, err = c.Credentials.Retrieve(ctx); err != nil {
		return c, fmt.Errorf("no S3 keys; set access_key and secret_key, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or instance_role: %w", err)
	}
	return c, nil
}

func (b *Bucket) connect(ctx context.Context) (*blob.Bucket, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.blobs != nil {
		return b.blobs, nil
	}
	c, err := b.loadConfig(ctx)
	if err != nil {
		return nil, remote.Final(errors.New(err.Error())) // a missing file of keys is no missing object
	}
	client := s3.NewFromConfig(c, func(o *s3.Options) {
		o.Retryer = aws.NopRetryer{} // the link retries, and a body that breaks off too
		if b.settings.Endpoint != "" {
			o.BaseEndpoint = &b.settings.Endpoint
		}
		if o.UsePathStyle = o.BaseEndpoint != nil; o.UsePathStyle { // other stores lack Amazon's newer checksums
			o.RequestChecksumCalculation, o.ResponseChecksumValidation = aws.RequestChecksumCalculationWhenRequired, aws.ResponseChecksumValidationWhenRequired
		}
		if b.settings.PathStyle != nil {
			o.UsePathStyle = *b.settings.PathStyle
		}
	})
	b.options = client.Options()
	b.blobs, err = s3blob.OpenBucket(ctx, client, b.name, &s3blob.Options{RequestChecksumCalculation: b.options.RequestChecksumCalculation})
	return b.blobs, err
}

// once makes one attempt.
func (b *Bucket) once(ctx context.Context, attempt func(*blob.Bucket) error) error {
	blobs, err := b.connect(ctx)
	if err != nil {
		return err
	}
	return b.explain(ctx, attempt(blobs))
}

func (b *Bucket) do(ctx context.Context, op, url string, attempt func(*blob.Bucket) error) error {
	return b.link.Do(ctx, op, url, func() error { return b.once(ctx, attempt) })
}

func statusOf(err error) int {
	if response, ok := errors.AsType[*awshttp.ResponseError](err); ok {
		return response.HTTPStatusCode()
	}
	return 0
}

// explain classes an answer by its status: gocloud's codes take a missing bucket
// for a missing object, and have none for a conflict between conditional writes.
func (b *Bucket) explain(ctx context.Context, err error) error {
	answer, ok := errors.AsType[smithy.APIError](err)
	if !ok {
		if unsent, ok := errors.AsType[*smithy.OperationError](err); ok {
			return unsent.Err
		}
		return err
	}
	status, code := statusOf(err), answer.ErrorCode()
	err = errors.New(b.redact(ctx, fmt.Sprintf("%s (%d): %s", code, status, answer.ErrorMessage())))
	switch {
	case code == "NoSuchBucket":
		return remote.Final(fmt.Errorf("the bucket %s does not exist", b.name))
	case status == http.StatusNotFound:
		return fs.ErrNotExist
	case status == http.StatusPreconditionFailed:
		return fs.ErrExist
	case status == http.StatusForbidden, status == http.StatusUnauthorized:
		return fmt.Errorf("%w; check the keys and the bucket's policy: %w", fs.ErrPermission, err)
	case status == http.StatusMovedPermanently:
		return remote.Final(fmt.Errorf("the bucket is in another region: %w", err))
	case status == http.StatusConflict, status == http.StatusTooManyRequests, code == "RequestTimeout",
		status >= 500 && status != http.StatusNotImplemented, status == http.StatusOK:
		return err
	}
	return remote.Final(err)
}

// redact is for servers that quote the request.
func (b *Bucket) redact(ctx context.Context, text string) string {
	keys, _ := b.options.Credentials.Retrieve(context.WithoutCancel(ctx)) // they are cached
	for _, secret := range []string{keys.SessionToken, keys.SecretAccessKey, keys.AccessKeyID} {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "***")
		}
	}
	return text
}

// Properties returns what Doris needs to reach the bucket. They hold the keys.
func (b *Bucket) Properties(ctx context.Context) (map[string]string, error) {
	if _, err := b.connect(ctx); err != nil {
		return nil, err
	}
	o := b.options
	keys, err := o.Credentials.Retrieve(ctx)
	p := map[string]string{
		"s3.endpoint": cmp.Or(aws.ToString(o.BaseEndpoint), "https://s3."+o.Region+".amazonaws.com"), "s3.region": o.Region,
		"s3.access_key": keys.AccessKeyID, "s3.secret_key": keys.SecretAccessKey, "use_path_style": strconv.FormatBool(o.UsePathStyle),
	}
	if keys.SessionToken != "" {
		p["s3.session_token"] = keys.SessionToken
	}
	return p, err
}
