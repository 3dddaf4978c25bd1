package suite

import (
	"bytes"
	"fmt"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"icebroker/cmd/icebench/measure"
	"icebroker/internal/testenv"
)

// jvmWarmUp is in rounds, before each comparison.
const jvmWarmUp = 20

// servers are shared by the groups, and start on first use.
type servers struct {
	floorURL  func() string
	minio     func() *testenv.MinIO
	seaweed   func() *testenv.SeaweedFS
	reference func() *testenv.RESTCatalog
	// bucket is a plain one in SeaweedFS, whose own catalog can use no other store.
	bucket func() testenv.S3
}

func newServers(b *bench) servers {
	// The tests' JVMs stop at the quick compiler, which would be unfair to them here.
	_ = os.Setenv("_JAVA_OPTIONS", "-XX:TieredStopAtLevel=4") // the name is valid
	return servers{
		floorURL:  sync.OnceValue(b.startFloor),
		minio:     sync.OnceValue(func() *testenv.MinIO { return testenv.StartMinIO(b.shared) }),
		seaweed:   sync.OnceValue(func() *testenv.SeaweedFS { return testenv.StartSeaweedFS(b.shared) }),
		reference: sync.OnceValue(func() *testenv.RESTCatalog { return testenv.StartRESTCatalogOn(b.shared, b.bucket(), "reference") }),
		bucket: sync.OnceValue(func() testenv.S3 {
			plain := b.seaweed().S3
			plain.Bucket = "warehouse"
			b.do(measure.NewRequest(http.MethodPut, plain.Endpoint+"/"+plain.Bucket, ""))
			return plain
		}),
	}
}

func (b *bench) startFloor() string {
	self, err := os.Executable()
	b.must(err)
	address := testenv.Loopback(testenv.FreePort(b))
	testenv.Command{Name: "floor", Args: []string{self, "-floor", address}, Ready: testenv.Listening(address)}.Start(b.shared)
	return "http://" + address
}

func (b *bench) peers() []catalog {
	reference := b.connect(access{name: "reference", uri: b.reference().URI})
	reference.warmUp = jvmWarmUp
	return []catalog{b.connect(access{name: "SeaweedFS", uri: b.seaweed().URI, prefix: b.seaweed().Prefix}), reference}
}

// subject is the catalog under test.
func (b *bench) subject() catalog {
	if b.Broker == "" {
		return b.connect(b.catalogs[0])
	}
	return b.startBroker(lakeOn(b.bucket(), "none")).catalog("lake")
}

// field is the catalog under test, and then its peers.
func (b *bench) field() []catalog {
	switch {
	case b.Broker == "":
		return each(b.catalogs, func(a access) catalog {
			c := b.connect(a)
			c.warmUp = jvmWarmUp // any of them may be a JVM
			return c
		})
	case b.givenField != nil:
		return b.givenField
	}
	return append([]catalog{b.subject()}, b.peers()...)
}

func storageOn(s3 testenv.S3, path, provider string) string {
	return fmt.Sprintf("{warehouse: %q, endpoint: %q, region: %s, path-style-access: true, access-key-id: %s, secret-access-key: %s, vending: {provider: %s}}",
		s3.Location(path), s3.Endpoint, s3.Region, s3.AccessKey, s3.SecretKey, provider)
}

// lakeOn and localLake declare a native catalog named lake. Further catalogs may follow.
func lakeOn(s3 testenv.S3, provider string) string {
	return "catalogs:\n  lake:\n    storage: " + storageOn(s3, "lake", provider) + "\n"
}

const localLake = "catalogs:\n  lake:\n    keep-dropped: 0s\n    storage: {warehouse: \"file://${FILES}/lake\"}\n"

// broker is `icebroker serve`, with its default settings and a metrics port.
type broker struct {
	*testenv.Process
	b                        *bench
	url, metricsURL, dataDir string
	config                   string
	env                      []string
}

// startBroker takes the rest of a configuration file, which may begin with further keys of server.
func (b *bench) startBroker(config string) *broker {
	dir, address, metrics := testenv.TempDir(b), testenv.Loopback(testenv.FreePort(b)), testenv.Loopback(testenv.FreePort(b))
	s := &broker{b: b, url: "http://" + address, metricsURL: "http://" + metrics, dataDir: filepath.Join(dir, "data")}
	s.config = testenv.WriteFile(b, dir, "icebroker.yaml", testenv.ServerSection+"  metrics-listen: "+metrics+"\n"+config)
	s.env = []string{"LISTEN=" + address, "DATA_DIR=" + s.dataDir, "FILES=" + dir, "ROOT_SECRET=" + testenv.RootSecret}
	s.Process = testenv.Command{Name: "icebroker", Args: []string{b.Broker, "serve", "--config", s.config}, Env: s.env, Dir: dir, Ready: s.ready}.Start(b)
	return s
}

// ready polls more often than testenv would, because the start is timed.
func (s *broker) ready() (err error) {
	for range 500 {
		if err = testenv.Answering(s.url + "/readyz")(); err == nil {
			break
		}
		time.Sleep(2 * time.Millisecond)
	}
	return err
}

func (s *broker) catalog(name string) catalog { return s.catalogAs("root:"+testenv.RootSecret, name) }

func (s *broker) catalogAs(credential, name string) catalog {
	return s.b.connect(access{name: "icebroker", uri: s.url + "/api/catalog", warehouse: name, credential: credential})
}

// api is root's client of the routes beneath a path.
func (s *broker) api(path string) catalog {
	c := s.catalog("lake")
	c.base = s.url + path
	return c
}

func (s *broker) metric(name string) float64 {
	return s.number(s.b.do(measure.NewRequest(http.MethodGet, s.metricsURL, "")).Body, name)
}

// megabytes reads the process's resident memory: VmRSS is the present size and VmHWM the peak.
func (s *broker) megabytes(field string) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.Pid()))
	s.b.must(err)
	return s.number(status, field+":") * 1024 / 1e6
}

// cpuSeconds reads the processor time that the process has used, which Linux counts in hundredths of a second.
func (s *broker) cpuSeconds() float64 {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", s.Pid()))
	s.b.must(err)
	var user, system float64
	_, err = fmt.Sscan(strings.Join(strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))[11:13], " "), &user, &system)
	s.b.must(err)
	return (user + system) / 100
}

func (s *broker) number(lines []byte, label string) float64 {
	match := regexp.MustCompile(`(?m)^` + label + `\s+(\S+)`).FindSubmatch(lines)
	if match == nil {
		s.b.Fatalf("the broker reports no %s", label)
	}
	value, err := strconv.ParseFloat(string(match[1]), 64)
	s.b.must(err)
	return value
}

// counted returns the address of a proxy for a server, and the number of requests through it that match a pattern.
func (b *bench) counted(address, pattern string) (string, *atomic.Int64) {
	proxy, matches, seen := testenv.StartProxy(b, address), regexp.MustCompile(pattern), new(atomic.Int64)
	proxy.Inject(func(request []byte) testenv.Fault {
		if matches.Match(request) {
			seen.Add(1)
		}
		return testenv.Pass
	})
	return proxy.Addr, seen
}

// perOperation runs a contender at many clients, and returns how much a counter grew for each of its operations.
func (b *bench) perOperation(contender measure.Contender, counter func() float64) float64 {
	var operations atomic.Int64
	operation, before := contender.Operation, counter()
	contender.Operation = func(client *measure.Client) error { operations.Add(1); return operation(client) }
	b.compare(manyClients, contender)
	return (counter() - before) / float64(operations.Load())
}

func logSize(c catalog, work string, size int) {
	log.Printf("%s: %s answers with %s bytes", work, c.name, count(size))
}
