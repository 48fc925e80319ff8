package store_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/projections/store"
)

// srvPort is where the SRV record of db.boardlog.test points. While it is 0, every lookup fails.
var srvPort atomic.Uint32

// No lookup leaves this process.
func init() {
	net.DefaultResolver = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		client, server := net.Pipe()
		go answerDNS(server)
		return client, nil
	}}
}

// answerDNS answers one question, framed as over TCP.
func answerDNS(conn net.Conn) {
	defer conn.Close()
	var length uint16
	var message dnsmessage.Message
	if binary.Read(conn, binary.BigEndian, &length) != nil {
		return
	}
	packed, err := io.ReadAll(io.LimitReader(conn, int64(length)))
	if err != nil || message.Unpack(packed) != nil {
		return
	}
	message.Response, message.Authoritative = true, true
	question := message.Questions[0]
	answer := func(body dnsmessage.ResourceBody) {
		header := dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class}
		message.Answers = []dnsmessage.Resource{{Header: header, Body: body}}
	}
	switch port := uint16(srvPort.Load()); {
	case port == 0:
		message.RCode = dnsmessage.RCodeServerFailure
	case question.Name.String() == "_custom._tcp.db.boardlog.test.":
		answer(&dnsmessage.SRVResource{Port: port, Target: dnsmessage.MustNewName("one.boardlog.test.")})
	case question.Type == dnsmessage.TypeA:
		answer(&dnsmessage.AResource{A: [4]byte{127, 0, 0, 1}})
	}
	packed, _ = message.Pack()
	_, _ = conn.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(packed))), packed...))
}

func TestAStoreOpensBeforeItsNameResolves(t *testing.T) {
	t.Parallel()
	direct, database := testenv.Mongo(t)
	const uri = "mongodb+srv://db.boardlog.test/?tls=false&srvServiceName=custom&srvMaxHosts=1"
	srvPort.Store(0)
	abandoned, err := store.OpenMongo(t.Context(), uri, database)
	check(t, err)
	check(t, abandoned.Close())

	s, err := store.OpenMongo(t.Context(), uri, database)
	check(t, err)
	defer s.Close()
	collection := s.Collection("things")
	if _, err := collection.Intact(t.Context()); err == nil || !strings.Contains(err.Error(), "name does not resolve") {
		t.Fatalf("got %v", err)
	}

	srvPort.Store(uint32(netip.MustParseAddrPort(strings.TrimPrefix(direct, "mongodb://")).Port()))
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for { // Each failing call waits a second for a server.
		if _, err := collection.Intact(ctx); err == nil {
			break
		}
		check(t, ctx.Err())
	}
	check(t, collection.Create(ctx, nil))

	later, err := store.OpenMongo(ctx, uri, database)
	check(t, err)
	defer later.Close()
	intact, err := later.Collection("things").Intact(ctx)
	check(t, err)
	same(t, intact, true)
}

func TestAMistakeInAnSRVURIIsNotTakenForADNSFailure(t *testing.T) {
	for _, rest := range []string{
		"", "db.boardlog.test:27017", "a.boardlog.test,b.boardlog.test", "app:s3cret/@db.boardlog.test",
		"db.boardlog.test?tls=false", "db.boardlog.test/?tls=perhaps", "db.boardlog.test/?tlsCAFile=testdata/missing",
	} {
		_, err := store.OpenMongo(t.Context(), "mongodb+srv://"+rest, "boardlog")
		if err == nil || !strings.Contains(err.Error(), "URI is not usable") || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%q: got %v", rest, err)
		}
	}
}

func TestADatabaseInTheURIGetsAWarning(t *testing.T) {
	for uri, want := range map[string]bool{
		"mongodb://127.0.0.1:1":                     false,
		"mongodb://127.0.0.1:1/boardlog":            false,
		"mongodb://a:b@127.0.0.1:1/?authSource=own": false,
		"mongodb://a:b?c@127.0.0.1:1/own":           true,
		"mongodb+srv://a:b?c@x.boardlog.test/own":   true,
	} {
		var log bytes.Buffer
		s, err := store.OpenMongoWithLogger(t.Context(), uri, "boardlog", slog.New(slog.NewTextHandler(&log, nil)))
		check(t, err)
		check(t, s.Close())
		if strings.Contains(log.String(), "in_uri=own in_use=boardlog") != want {
			t.Errorf("%s: logged %q", uri, &log)
		}
	}
}
