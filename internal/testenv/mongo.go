package testenv

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/boardlog/boardlog/internal/system/mongod"
)

// sharedMongo is the mongod that all tests in the binary share. It is started by the first test that needs it.
var sharedMongo struct {
	sync.Mutex

	inMain    bool
	dir       string
	server    *mongod.Server
	err       error
	databases int
}

// Mongo returns the address of a real MongoDB server, and the name of a database that no other test
// uses. Without a mongod the test fails. The package's TestMain must call Main.
func Mongo(t testing.TB) (uri, database string) {
	t.Helper()
	sharedMongo.Lock()
	defer sharedMongo.Unlock()
	if sharedMongo.server == nil && sharedMongo.err == nil {
		sharedMongo.err = startMongo()
	}
	if sharedMongo.err != nil {
		t.Fatalf("this test needs MongoDB (`make test` fetches one): %v", sharedMongo.err)
	}
	sharedMongo.databases++
	return sharedMongo.server.URI(), "test" + strconv.Itoa(sharedMongo.databases)
}

func startMongo() error {
	if !sharedMongo.inMain {
		return errors.New("the package's TestMain must call testenv.Main, which cleans up after mongod")
	}
	program, err := mongod.Find()
	if err != nil {
		return err
	}
	if sharedMongo.dir, err = os.MkdirTemp("", "boardlog-mongod-"); err != nil {
		return err
	}
	sharedMongo.server, err = mongod.Start(context.Background(), program, sharedMongo.dir)
	return err
}

var afterTests []func()

// AfterTests has Main call stop once the tests have ended. Call it before Main.
func AfterTests(stop func()) { afterTests = append(afterTests, stop) }

// Main is the body of a TestMain. It runs the tests, stops the mongod if one was started, and exits. It exits
// with a failure if a goroutine is still running.
func Main(m *testing.M, leakOptions ...goleak.Option) {
	sharedMongo.inMain = true
	code := m.Run()
	for _, stop := range afterTests {
		stop()
	}
	if sharedMongo.server != nil {
		sharedMongo.server.Stop()
	}
	err := os.RemoveAll(sharedMongo.dir)
	if err == nil && code == 0 {
		err = goleak.Find(leakOptions...)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "after the tests:", err)
		code = 1
	}
	os.Exit(code)
}
