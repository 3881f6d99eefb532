package config

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
	"regexp"
	"strings"

	"github.com/segmentio/kafka-go/sasl/plain"
	"github.com/segmentio/kafka-go/sasl/scram"
	"go.yaml.in/yaml/v3"

	"github.com/roster/roster/adapter/kafka"
)

// Topic is a Kafka topic and the way to it.
type Topic struct {
	Brokers List   `yaml:"brokers"`
	Name    string `yaml:"topic"`
	TLS     *TLS   `yaml:"tls"`
	SASL    *SASL  `yaml:"sasl"`
}

// TLS names PEM files. With none, the system's authorities are trusted.
type TLS struct {
	CA   string `yaml:"ca"`
	Cert string `yaml:"cert"`
	Key  string `yaml:"key"`
}

// SASL is a login.
type SASL struct {
	Mechanism Mechanism `yaml:"mechanism"`
	User      string    `yaml:"user"`
	Password  Secret    `yaml:"password"`
}

// Mechanism is one of those that kafka-go has.
type Mechanism string

// UnmarshalYAML implements yaml.Unmarshaler.
func (m *Mechanism) UnmarshalYAML(node *yaml.Node) error {
	return oneOf(m, node, "plain", "scram-sha-256", "scram-sha-512")
}

var topicName = regexp.MustCompile(`^[A-Za-z0-9._-]{1,249}$`)

func (t *Topic) check() error {
	for _, broker := range t.Brokers {
		// The text is not repeated: a URL may hold a password.
		if _, port, err := net.SplitHostPort(broker); err != nil || port == "" || strings.ContainsAny(broker, "@/") {
			return errors.New("each broker must be host:port")
		}
	}
	switch {
	case len(t.Brokers) == 0:
		return errors.New("brokers are missing")
	case !topicName.MatchString(t.Name):
		return fmt.Errorf("the topic %q must be 1 to 249 letters, digits and . _ -", t.Name)
	case t.TLS != nil && (t.TLS.Cert == "") != (t.TLS.Key == ""):
		return errors.New("tls needs both cert and key, or neither")
	case t.SASL != nil && (t.SASL.Mechanism == "" || t.SASL.User == "" || t.SASL.Password.read == nil):
		return errors.New("sasl needs mechanism, user and password")
	}
	return nil
}

// Open reads the secrets and certificates. It does not connect yet.
func (t *Topic) Open() (*kafka.Topic, error) {
	cluster := kafka.Cluster{Brokers: t.Brokers}
	var tlsErr, saslErr error
	if t.TLS != nil {
		cluster.TLS, tlsErr = t.TLS.read()
	}
	if t.SASL != nil {
		saslErr = t.SASL.addTo(&cluster)
	}
	if err := cmp.Or(tlsErr, saslErr); err != nil {
		return nil, fmt.Errorf("topic %s: %w", t.Name, err)
	}
	return cluster.Open(t.Name), nil
}

func (t *TLS) read() (*tls.Config, error) {
	c := &tls.Config{MinVersion: tls.VersionTLS12}
	if t.CA != "" {
		text, err := os.ReadFile(t.CA)
		if c.RootCAs = x509.NewCertPool(); err != nil || !c.RootCAs.AppendCertsFromPEM(text) {
			return nil, cmp.Or(err, fmt.Errorf("%s holds no PEM certificate", t.CA))
		}
	}
	if t.Cert == "" {
		return c, nil
	}
	pair, err := tls.LoadX509KeyPair(t.Cert, t.Key)
	c.Certificates = []tls.Certificate{pair}
	return c, err
}

func (s *SASL) addTo(cluster *kafka.Cluster) error {
	password, err := s.Password.Read()
	if err != nil || s.Mechanism == "plain" {
		cluster.SASL = plain.Mechanism{Username: s.User, Password: password}
		return err
	}
	algorithm := scram.SHA512
	if s.Mechanism == "scram-sha-256" {
		algorithm = scram.SHA256
	}
	if cluster.SASL, err = scram.Mechanism(algorithm, s.User, password); err != nil {
		return errors.New("the SASL user or password has a character that SCRAM forbids") // err would quote it
	}
	return nil
}
