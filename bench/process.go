package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const (
	stopTimeout = 30 * time.Second
	kib         = 1 << 10
	mib         = 1 << 20
)

// web is an HTTP client that keeps a connection open for each concurrent caller, as separate clients would.
var web = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 1024}}

// process is a server in a process of its own: boardlog, or a peer. Both kinds print their URL as
// JSON once they are ready, and serve /metrics and /debug/pprof/, so they are measured alike.
type process struct {
	URL string `json:"url"`
	// token is the operator's token. A peer ignores it.
	token string
	pid   int
	// stop ends the process, and waits for it to exit. It is safe to call more than once.
	stop func()
}

// startProcess starts a server, with the variables of env added to its environment.
func startProcess(ctx context.Context, env []string, program string, args ...string) (*process, error) {
	ctx, cancel := context.WithCancel(ctx)
	command := exec.CommandContext(ctx, program, args...)
	command.Cancel = func() error { return command.Process.Signal(syscall.SIGTERM) }
	command.WaitDelay, command.Stderr = stopTimeout, os.Stderr
	command.Env = append(slices.DeleteFunc(os.Environ(), isSetting), env...)
	p := &process{stop: func() {
		cancel()
		_ = command.Wait() // The exit status is ignored, because the process was told to stop.
	}}
	banner, err := command.StdoutPipe()
	if err == nil {
		err = command.Start()
	}
	if err == nil {
		err = json.NewDecoder(banner).Decode(p)
	}
	if err != nil {
		p.stop()
		return nil, fmt.Errorf("%s did not start: %w", command, err)
	}
	p.pid = command.Process.Pid
	return p, nil
}

// isSetting reports whether an environment entry would change a server's defaults. Servers don't inherit these. A
// BOARDLOG_* variable could even point one at the user's real data.
func isSetting(entry string) bool {
	name, _, _ := strings.Cut(entry, "=")
	return strings.HasPrefix(name, "BOARDLOG_") || name == "GOGC" || name == "GOMEMLIMIT"
}

func (p *process) address() string { return strings.TrimPrefix(p.URL, "http://") }

func (p *process) request(ctx context.Context, method, path string, body []byte) (*http.Request, error) {
	request, err := http.NewRequestWithContext(ctx, method, p.URL+path, bytes.NewReader(body))
	if err == nil {
		request.Header.Set("Authorization", "Bearer "+p.token)
	}
	return request, err
}

func (p *process) call(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	request, err := p.request(ctx, method, path, body)
	if err != nil {
		return nil, err
	}
	response, err := web.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return bodyOf(response)
}

func bodyOf(response *http.Response) ([]byte, error) {
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s answered %s: %.200s", response.Request.URL.Path, response.Status, body)
	}
	return body, err
}

// usage is a process's CPU time so far, and its current memory use.
type usage struct {
	cpuSeconds float64
	// inUse is the size of Go's heap and stacks, and resident is the resident set size. Both are in bytes.
	inUse, resident float64
}

// metrics returns the process's Prometheus metrics by name.
func (p *process) metrics(ctx context.Context) (map[string]float64, error) {
	page, err := p.call(ctx, http.MethodGet, "/metrics", nil)
	if err != nil {
		return nil, err
	}
	metrics := map[string]float64{}
	for lines := bufio.NewScanner(bytes.NewReader(page)); lines.Scan(); {
		name, text, _ := strings.Cut(lines.Text(), " ")
		if value, err := strconv.ParseFloat(text, 64); err == nil {
			metrics[name] = value
		}
	}
	return metrics, nil
}

func (p *process) usage(ctx context.Context) (usage, error) {
	metrics, err := p.metrics(ctx)
	if err != nil {
		return usage{}, err
	}
	used := usage{
		cpuSeconds: metrics["process_cpu_seconds_total"],
		inUse:      metrics["go_memstats_heap_inuse_bytes"] + metrics["go_memstats_stack_inuse_bytes"],
		resident:   metrics["process_resident_memory_bytes"],
	}
	if used.inUse == 0 || used.resident == 0 {
		return used, fmt.Errorf("%s/metrics doesn't say what the process uses", p.URL)
	}
	return used, nil
}

// usageAtRest is like usage, but forces garbage collection first. It does so three times, because pools empty
// and stacks shrink only over several collections.
func (p *process) usageAtRest(ctx context.Context) (usage, error) {
	for range 3 {
		if _, err := p.call(ctx, http.MethodGet, heapProfilePath, nil); err != nil {
			return usage{}, err
		}
	}
	return p.usage(ctx)
}

var peakResident = measure{"peak-resident", "MiB", true}

// notePeakResident adds the process's highest resident memory so far to measured. Only Linux reports it.
func (p *process) notePeakResident(measured figures) error {
	if runtime.GOOS != "linux" {
		return nil
	}
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.pid))
	if err != nil {
		return err
	}
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	var peakKiB float64
	if _, err := fmt.Sscan(peak, &peakKiB); err != nil {
		return fmt.Errorf("read the peak memory of process %d: %w", p.pid, err)
	}
	measured[peakResident] = peakKiB / kib
	return nil
}
