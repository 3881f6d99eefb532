// Package broker runs a real Kafka broker on loopback, for tests and the benchmark.
package broker

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/roster/roster/internal/pipeline"
)

// Broker is one node. It keeps its ports and data from Stop to Start.
type Broker struct {
	Dir              string
	Port, Controller int
	Settings         []string // key=value

	process *exec.Cmd
	ended   chan struct{}
}

// FreePort returns a port on loopback that nothing listens on.
func FreePort() int {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		panic(err)
	}
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port
}

// New returns a broker that is not started.
func New(dir string) *Broker { return &Broker{Dir: dir, Port: FreePort(), Controller: FreePort()} }

// InRepository returns the path of a file of this repository.
func InRepository(path string) string {
	_, own, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(own), "..", "..", path)
}

// Address is where clients connect.
func (b *Broker) Address() string { return "127.0.0.1:" + strconv.Itoa(b.Port) }

// Start returns once the broker answers.
func (b *Broker) Start(ctx context.Context) error {
	if err := os.MkdirAll(b.Dir, 0o777); err != nil {
		return err
	}
	log, err := os.Create(filepath.Join(b.Dir, "output"))
	if err != nil {
		return err
	}
	defer log.Close()
	b.process = exec.Command(InRepository("scripts/start-kafka"), append([]string{b.Dir, strconv.Itoa(b.Port), strconv.Itoa(b.Controller)}, b.Settings...)...)
	b.process.Stdout, b.process.Stderr = log, log
	if err := b.process.Start(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	b.ended = make(chan struct{})
	go func() {
		_ = b.process.Wait() // its output says why
		cancel()
		close(b.ended)
	}()
	for pipeline.Sleep(ctx, 200*time.Millisecond) {
		if b.answers(ctx) {
			return nil
		}
	}
	b.Stop()
	output, _ := os.ReadFile(log.Name())
	return fmt.Errorf("the broker did not start:\n%s", output)
}

func (b *Broker) answers(ctx context.Context) bool {
	client, err := kgo.NewClient(kgo.SeedBrokers(b.Address()), kgo.RequestRetries(0))
	if err != nil {
		return false
	}
	defer client.Close()
	// The first such request makes the broker create its topic of groups' offsets.
	offsets, err := kadm.NewClient(client).FetchOffsets(ctx, "warm-up")
	return err == nil && offsets.Ok()
}

// Stop shuts the broker down.
func (b *Broker) Stop() {
	_ = b.process.Process.Signal(syscall.SIGTERM) // it may have ended
	defer time.AfterFunc(30*time.Second, func() { _ = b.process.Process.Kill() }).Stop()
	<-b.ended
}
