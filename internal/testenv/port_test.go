package testenv

import (
	"fmt"
	"net"
	"testing"
)

func TestAReservedPortGoesOnlyToAServerThatNamesIt(t *testing.T) {
	listen := func(port int) int {
		listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
		if err != nil {
			t.Fatal(err)
		}
		defer listener.Close()
		return listener.Addr().(*net.TCPAddr).Port
	}
	reserved := map[int]bool{}
	for range 50 {
		reserved[FreePort(t)] = true
	}
	for range 2000 {
		if port := listen(0); reserved[port] {
			t.Fatalf("the reserved port %d was given out", port)
		}
	}
	for port := range reserved {
		listen(port)
	}
}
