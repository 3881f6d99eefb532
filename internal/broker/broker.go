// Package broker runs a real Kafka broker on loopback, for tests and the benchmark.
package broker

import (
	"context"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/roster/roster/internal/service"
)

// Broker is one node. It keeps its ports and data from Stop to Start.
type Broker struct {
	service.Process
	Port, Controller int
	Settings         []string // key=value
}

// New returns a broker that is not started.
func New(dir string) *Broker {
	return &Broker{Process: service.Process{Dir: dir}, Port: service.FreePort(), Controller: service.FreePort()}
}

// Address is where clients connect.
func (b *Broker) Address() string { return service.Loopback(b.Port) }

// Start returns once the broker answers.
func (b *Broker) Start(ctx context.Context) error {
	args := []any{b.Port, b.Controller}
	for _, setting := range b.Settings {
		args = append(args, setting)
	}
	return b.Launch(ctx, b.answers, "start-kafka", args...)
}

func (b *Broker) answers(ctx context.Context) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(b.Address()), kgo.RequestRetries(0))
	if err != nil {
		return err
	}
	defer client.Close()
	// The first such request makes the broker create its topic of groups' offsets.
	offsets, err := kadm.NewClient(client).FetchOffsets(ctx, "warm-up")
	if err != nil {
		return err
	}
	return offsets.Error()
}
