// Command servers measures campaigns on installed servers against a client that restarts the server for each input, as AFLNet does.
//
// That client sends the campaign's seed. It has none of AFLNet's fixed pauses, and collects no coverage, so it is the faster of the two.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/sieverw/sieverw/fuzzer"
	"github.com/sieverw/sieverw/internal/tool/stats"
	"github.com/sieverw/sieverw/tests/real"
)

var budget = flag.Duration("budget", 10*time.Second, "for each campaign; the client gets a third of it")

func main() {
	flag.Parse()
	fmt.Println("| Server | Runs per second | Restarting | Gain | Runs forked | Seconds to the handler |\n|---|---|---|---|---|---|")
	var gains []float64
	for _, server := range real.Servers {
		if server.IsClient {
			continue
		}
		gain, err := measure(server)
		if err != nil {
			log.Fatalf("%s: %v", server.Name, err)
		}
		gains = append(gains, gain)
	}
	fmt.Printf("| Geometric mean | | | %.0f× | | |\n", stats.GeometricMean(gains))
}

func measure(server real.Server) (gain float64, _ error) {
	if server.Path() == "" {
		return 0, errors.New("it is not installed; docs/development.md lists the packages")
	}
	folder, err := os.MkdirTemp("", "sieverw-bench-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(folder)
	port, err := freePort()
	if err != nil {
		return 0, err
	}
	setup, err := server.Prepare(folder, port)
	if err != nil {
		return 0, err
	}
	options := fuzzer.Options{
		Command: append([]string{setup.Rewritten}, setup.Args...), Socket: setup.Socket, Seeds: setup.Seeds, Seed: 1, Duration: *budget,
		Folder: filepath.Join(folder, "undirected"),
	}
	undirected, speedErr := fuzzer.Run(context.Background(), options)
	options.Folder, options.Targets, options.StopOn = filepath.Join(folder, "directed"), []string{server.Target}, fuzzer.Reach
	directed, reachErr := fuzzer.Run(context.Background(), options)
	restarts, restartErr := restartRate(server, setup, folder, port)
	if err := errors.Join(speedErr, reachErr, restartErr); err != nil {
		return 0, err
	}
	reach := "not reached"
	if directed.Reached {
		reach = fmt.Sprintf("%.1f", *directed.FirstReachSeconds)
	}
	gain = undirected.RunsPerSec / restarts
	fmt.Printf("| %s | %.0f | %.0f | %.0f× | %.2f%% | %s |\n", server.Name, undirected.RunsPerSec, restarts, gain,
		100*float64(undirected.ForkRuns)/float64(undirected.Runs), reach)
	return gain, nil
}

func freePort() (int, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port, nil
}

func restartRate(server real.Server, setup *real.Setup, folder string, port int) (float64, error) {
	began, runs := time.Now(), 0
	for ; time.Since(began) < *budget/3; runs++ {
		process := exec.Command(setup.Original, setup.Args...)
		process.Dir, process.SysProcAttr = folder, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
		if err := process.Start(); err != nil {
			return 0, err
		}
		err := talk(server, fmt.Sprint("127.0.0.1:", port))
		_ = process.Process.Kill() // Wait tells nothing more
		_ = process.Wait()
		if err != nil {
			return 0, err
		}
	}
	return float64(runs) / time.Since(began).Seconds(), nil
}

// talk tries until the server has answered the first message, and then sends the others.
func talk(server real.Server, address string) (err error) {
	const pause, patience = 100 * time.Microsecond, 5 * time.Second
	for began := time.Now(); time.Since(began) < patience; time.Sleep(pause) {
		var link net.Conn
		link, err = net.Dial(server.Kind, address)
		if err != nil {
			continue
		}
		_ = link.SetDeadline(began.Add(patience)) // it is open
		_, err = link.Write([]byte(server.Seed[0]))
		if err == nil {
			_, err = link.Read(make([]byte, 1<<16))
		}
		if err == nil {
			_, err = link.Write([]byte(strings.Join(server.Seed[1:], "")))
		}
		_ = link.Close()
		if err == nil {
			return nil
		}
	}
	return err
}
