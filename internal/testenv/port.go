package testenv

import (
	"net"
	"testing"
)

// FreePort is ReservePort for a test.
func FreePort(t testing.TB) int {
	t.Helper()
	port, err := ReservePort()
	if err != nil {
		t.Fatal(err)
	}
	return port
}

// ReservePort returns a loopback port on which nothing listens. It leaves the port in TIME_WAIT. So for a minute,
// the system gives it to no server that asks for any port, but a server that names it can listen there.
func ReservePort() (int, error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return 0, err
	}
	defer listener.Close()
	address, _ := listener.Addr().(*net.TCPAddr)
	caller, err := net.DialTCP("tcp", nil, address)
	if err != nil {
		return 0, err
	}
	defer caller.Close()
	accepted, err := listener.Accept()
	if err != nil {
		return 0, err
	}
	// The side that closes first is the one that waits.
	return address.Port, accepted.Close()
}
