// Package service runs real servers on loopback, for tests and the benchmark.
package service

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/roster/roster/internal/pipeline"
)

// Process is a server that a script of this repository runs.
type Process struct {
	// Dir has the server's data and output.
	Dir string

	command *exec.Cmd
	ended   chan struct{}
}

// FreePort returns a port on loopback that nothing listens on.
func FreePort() int { return freePorts(1)[0] }

// Ports lie below those that systems give to outgoing connections, one of which could
// take a port before its server has started, or while that restarts.
const firstPort, portCount = 10_000, 22_000

var portsTried atomic.Uint32

// freePorts gives no port twice. Each process begins elsewhere.
func freePorts(n int) (ports []int) {
	for tries := 0; len(ports) < n; tries++ {
		port := firstPort + (os.Getpid()*7919+int(portsTried.Add(1)))%portCount
		listener, err := net.Listen("tcp", Loopback(port))
		if err == nil {
			ports, err = append(ports, port), listener.Close()
		}
		if err != nil && tries > portCount {
			panic(err)
		}
	}
	return ports
}

// Loopback returns the address of a port.
func Loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }

// InRepository returns the path of a file of this repository.
func InRepository(path string) string {
	_, own, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(own), "..", "..", path)
}

// Launch runs a script with Dir and args, and returns once the server is ready.
func (p *Process) Launch(ctx context.Context, ready func(context.Context) error, script string, args ...any) error {
	if err := os.MkdirAll(p.Dir, 0o777); err != nil {
		return err
	}
	log, err := os.Create(filepath.Join(p.Dir, "output"))
	if err != nil {
		return err
	}
	defer log.Close()
	p.command = exec.Command(InRepository("scripts/"+script), p.Dir)
	for _, arg := range args {
		p.command.Args = append(p.command.Args, fmt.Sprint(arg))
	}
	p.command.Stdout, p.command.Stderr = log, log
	if err := p.command.Start(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	p.ended = make(chan struct{})
	go func() {
		_ = p.command.Wait() // its output says why
		cancel()
		close(p.ended)
	}()
	for pipeline.Sleep(ctx, 200*time.Millisecond) {
		if err = ready(ctx); err == nil {
			return nil
		}
	}
	p.Stop()
	output, _ := os.ReadFile(log.Name())
	return fmt.Errorf("%s did not start: %w\n%s", script, cmp.Or(err, ctx.Err()), output)
}

// Stop shuts the server down.
func (p *Process) Stop() {
	_ = p.command.Process.Signal(syscall.SIGTERM) // it may have ended
	defer time.AfterFunc(30*time.Second, p.Kill).Stop()
	<-p.ended
}

// Kill ends the script's own process at once.
func (p *Process) Kill() { _ = p.command.Process.Kill() }
