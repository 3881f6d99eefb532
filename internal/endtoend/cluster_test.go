package endtoend

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"math/big"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/roster/roster/internal/broker"
	"github.com/roster/roster/internal/service"
)

const password = "pass-word-1"

func isReal() bool { return os.Getenv("ROSTER_TEST_KAFKA") == "real" }

// certificate is self-signed for loopback, in PEM with its key first.
var certificate = sync.OnceValue(func() []byte {
	private, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	template := &x509.Certificate{SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{{127, 0, 0, 1}}, DNSNames: []string{"localhost"}}
	template.Subject.CommonName = "localhost"
	signed, _ := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	key, _ := x509.MarshalPKCS8PrivateKey(private)
	return append(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})...)
})

// The real broker is shared. It also listens with TLS and SASL.
var (
	realBroker *broker.Broker
	securePort int
	startReal  = sync.OnceValue(func() error {
		dir, err := os.MkdirTemp("", "roster-kafka-")
		if err != nil {
			return err
		}
		b, keys := broker.New(dir), filepath.Join(dir, "keys.pem")
		securePort = service.FreePort()
		b.Settings = []string{
			fmt.Sprintf("listeners=PLAINTEXT://%s,CONTROLLER://127.0.0.1:%d,SASL_SSL://127.0.0.1:%d", b.Address(), b.Controller, securePort),
			"listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL",
			"ssl.keystore.type=PEM", "ssl.keystore.location=" + keys, "sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-512",
			`listener.name.sasl_ssl.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required user_roster="` + password + `";`,
			"listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;",
			"log.cleaner.backoff.ms=100", "log.cleaner.dedupe.buffer.size=2000000",
		}
		if err = os.WriteFile(keys, certificate(), 0o600); err == nil {
			err = b.Start(context.Background())
		}
		if err == nil {
			realBroker = b
		}
		return err
	})
)

func stopRealBroker() {
	if realBroker != nil {
		realBroker.Stop()
		_ = os.RemoveAll(realBroker.Dir)
	}
}

// topic is a new topic, on the real broker or on a stand-in of its own.
type topic struct {
	*testing.T
	name, address string
	client        *kgo.Client
	admin         *kadm.Client

	fake    *kfake.Cluster
	options []kfake.Opt
}

func newTopic(t *testing.T, partitions int32, settings ...string) *topic {
	tp := &topic{T: t, name: strings.ToLower(rand.Text()[:8])}
	if isReal() {
		must(t, startReal())
		tp.address = realBroker.Address()
	} else {
		ports := []int{service.FreePort(), service.FreePort()}
		tp.address, tp.options = fmt.Sprint("127.0.0.1:", ports[0]), []kfake.Opt{kfake.Ports(ports...), kfake.DataDir(t.TempDir())}
		tp.startBroker()
		t.Cleanup(func() { tp.fake.Close() })
	}
	tp.client = tp.newClient()
	tp.admin = kadm.NewClient(tp.client)
	tp.create(partitions, settings...)
	return tp
}

// sibling is another topic on the same brokers.
func (tp *topic) sibling(settings ...string) *topic {
	other := *tp
	other.name += "-2"
	other.create(1, settings...)
	return &other
}

func (tp *topic) create(partitions int32, settings ...string) {
	configs := map[string]*string{}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		configs[key] = &value
	}
	_, err := tp.admin.CreateTopic(tp.Context(), partitions, 1, configs, tp.name)
	must(tp, err)
}

func (tp *topic) newClient(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(tp.address), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.MetadataMinAge(20 * time.Millisecond), kgo.ProducerLinger(0),
		kgo.UnknownTopicRetries(-1),
	}, options...)...)
	must(tp, err)
	tp.Cleanup(client.Close)
	return client
}

func (tp *topic) stopBroker() {
	if isReal() {
		realBroker.Stop()
	} else {
		tp.fake.Close()
	}
}

func (tp *topic) startBroker() {
	var err error
	if isReal() {
		err = realBroker.Start(tp.Context())
	} else {
		tp.fake, err = kfake.NewCluster(tp.options...)
	}
	must(tp, err)
}

// source is the settings of a source named "feed", with more of its keys.
func (tp *topic) source(more string) string {
	return fmt.Sprintf("sources: {feed: {kafka: {brokers: %q, topic: %q}, %s}}", tp.address, tp.name, more)
}

func (tp *topic) send(partition int32, values ...string) {
	tp.sendWith(tp.client, partition, values...)
}

func (tp *topic) sendWith(client *kgo.Client, partition int32, values ...string) {
	tp.Helper()
	records := make([]*kgo.Record, len(values))
	for i, value := range values {
		records[i] = &kgo.Record{Topic: tp.name, Partition: partition, Value: []byte(value)}
	}
	must(tp, client.ProduceSync(tp.Context(), records...).FirstErr())
}

func (tp *topic) deleteBefore(offset int64) {
	var offsets kadm.Offsets
	offsets.AddOffset(tp.name, 0, offset, -1)
	deleted, err := tp.admin.DeleteRecords(tp.Context(), offsets)
	must(tp, err)
	must(tp, deleted.Error())
}

// secureTopic returns a topic behind TLS and SASL, with one message in it.
func secureTopic(t *testing.T, message string) (name, address string) {
	if isReal() {
		tp := newTopic(t, 1)
		altered, err := tp.admin.AlterUserSCRAMs(t.Context(), nil, []kadm.UpsertSCRAM{{User: "roster", Mechanism: kadm.ScramSha512, Iterations: 4096, Password: password}})
		must(t, err)
		must(t, altered.Error())
		tp.send(0, message)
		return tp.name, fmt.Sprint("127.0.0.1:", securePort)
	}
	pair, err := tls.X509KeyPair(certificate(), certificate())
	must(t, err)
	fake, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "secure"), kfake.TLS(&tls.Config{Certificates: []tls.Certificate{pair}}),
		kfake.EnableSASL(), kfake.Superuser("PLAIN", "roster", password), kfake.Superuser("SCRAM-SHA-512", "roster", password))
	must(t, err)
	t.Cleanup(fake.Close)
	roots := x509.NewCertPool()
	roots.AddCert(pair.Leaf)
	tp := &topic{T: t, name: "secure", address: fake.ListenAddrs()[0]}
	tp.sendWith(tp.newClient(kgo.DialTLSConfig(&tls.Config{RootCAs: roots}), kgo.SASL(plain.Auth{User: "roster", Pass: password}.AsMechanism())), 0, message)
	return tp.name, tp.address
}
