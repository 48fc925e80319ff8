package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"
)

const (
	// cpuProfilePath asks for a profile that is longer than any measurement. endCPUProfile stops it early.
	cpuProfilePath  = "/debug/pprof/profile?seconds=3600"
	heapProfilePath = "/debug/pprof/heap?gc=1"
)

// timed returns how long work takes. With -profiles, it profiles boardlog over just that time.
func (s *stage) timed(ctx context.Context, of *process, work func() error) (time.Duration, error) {
	finish := func() error { return nil }
	if s.profiles != "" && of.token != "" {
		var err error
		if finish, err = s.startProfiles(ctx, of); err != nil {
			return 0, err
		}
	}
	start := time.Now()
	err := work()
	took := time.Since(start)
	return took, errors.Join(err, finish())
}

// startProfiles starts a CPU profile. finish saves that profile, and also takes and saves a heap profile.
func (s *stage) startProfiles(ctx context.Context, of *process) (finish func() error, err error) {
	request, err := of.request(ctx, http.MethodGet, cpuProfilePath, nil)
	if err != nil {
		return nil, err
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", of.address())
	if err != nil {
		return nil, err
	}
	if err := errors.Join(os.MkdirAll(s.profiles, 0o750), request.Write(conn)); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	time.Sleep(100 * time.Millisecond) // Sleep, because there is no signal that the profiler has started.
	s.profiled++
	stem := filepath.Join(s.profiles, fmt.Sprintf("%s-%d", s.row, s.profiled))
	return func() error {
		defer conn.Close()
		cpu, err := endCPUProfile(conn.(*net.TCPConn), request)
		if err != nil {
			return err
		}
		heap, err := of.call(ctx, http.MethodGet, heapProfilePath, nil)
		return errors.Join(err, os.WriteFile(stem+".cpu.pprof", cpu, 0o600), os.WriteFile(stem+".heap.pprof", heap, 0o600))
	}, nil
}

// endCPUProfile closes the sending half of the connection, and reads the profile. Closing cancels the request,
// so the pprof handler stops early and sends the profile collected so far.
func endCPUProfile(conn *net.TCPConn, request *http.Request) ([]byte, error) {
	if err := errors.Join(conn.CloseWrite(), conn.SetReadDeadline(time.Now().Add(stopTimeout))); err != nil {
		return nil, err
	}
	response, err := http.ReadResponse(bufio.NewReader(conn), request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return bodyOf(response)
}
