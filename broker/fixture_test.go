package broker_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	bt "icebroker/broker/brokertest"
)

// backend sets up the upstream of a catalog whose files are under warehouse, and returns its connection setting.
type backend struct {
	name    string
	connect func(t *testing.T, f *fixture) string
}

var (
	native = backend{"native", func(*testing.T, *fixture) string { return "" }}
	remote = backend{"rest", func(t *testing.T, f *fixture) string {
		f.upstream = bt.Start(t, "catalogs: {lake: {storage: "+f.storage+"}}")
		target, err := url.Parse(f.upstream.URL)
		require.NoError(t, err)
		proxy := httputil.NewSingleHostReverseProxy(target)
		front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if suffix := f.loseReplyTo.Load(); suffix != nil && r.Method != http.MethodGet && r.Method != http.MethodHead && strings.HasSuffix(r.URL.Path, *suffix) {
				proxy.ServeHTTP(httptest.NewRecorder(), r)
				f.down.Store(true)
			}
			if f.down.Load() {
				panic(http.ErrAbortHandler)
			}
			if f.intercept != nil {
				f.intercept(proxy, w, r)
				return
			}
			proxy.ServeHTTP(w, r)
		}))
		t.Cleanup(front.Close)
		return fmt.Sprintf(`connection: {type: rest, uri: "%s/api/catalog", remote-catalog: lake, auth: {type: oauth2, client-id: root, client-secret: $SECRET}}`, front.URL)
	}}
)

// fixture is a broker with a catalog "c" that has one namespace. The principal "maker" may do anything in that
// namespace, "reader" may read its table "orders", and "guest" has the empty role "guests".
type fixture struct {
	*bt.Broker
	t                  *testing.T
	warehouse, storage string
	// db is the namespace's name, and ns its route.
	db, ns string
	config string

	// Once the upstream has served a change whose path ends in loseReplyTo, it is down.
	upstream    *bt.Broker
	loseReplyTo atomic.Pointer[string]
	down        atomic.Bool
	// intercept, if set before the upstream starts, stands between it and the broker.
	intercept func(upstream http.Handler, w http.ResponseWriter, r *http.Request)
}

func start(t *testing.T, b backend) *fixture {
	warehouse := "file://" + t.TempDir()
	return startOn(t, b, warehouse+"/wh", fmt.Sprintf(`{warehouse: "%[1]s/wh", allowed-locations: ["%[1]s/external"]}`, warehouse))
}

func startOn(t *testing.T, b backend, warehouse, storage string) *fixture {
	f := &fixture{t: t, warehouse: warehouse, storage: storage, db: "db" + uuid.NewString()[:8]}
	f.ns = "c/namespaces/" + f.db
	f.config = strings.NewReplacer("DB", f.db, "STORAGE", storage, "CONNECTION", b.connect(t, f)).Replace(`
principals:
  maker: {secret: $SECRET, roles: [makers]}
  reader: {secret: $SECRET, roles: [readers]}
  guest: {secret: $SECRET, roles: [guests]}
catalogs:
  c:
    CONNECTION
    storage: STORAGE
    roles:
      makers: {members: [makers], grants: [{namespace: DB, privileges: [CATALOG_MANAGE_CONTENT]}]}
      readers: {members: [readers], grants: [{namespace: DB, table: orders, privileges: [TABLE_READ_DATA]}]}
      guests: {members: [guests]}
`)
	f.Broker = bt.Start(t, f.config)
	f.Root.CreateNamespace("c", f.db)
	return f
}

// create makes a table as root, and returns its location.
func (f *fixture) create(name string, more ...string) string {
	f.t.Helper()
	return f.Root.Post(f.ns+"/tables", bt.Table(name, more...)).Want(200).Get("metadata.location").Str
}

func (f *fixture) table(name string) string { return f.ns + "/tables/" + name }

func (f *fixture) namespaceLocation() string {
	return f.Root.Get(f.ns).Want(200).Get("properties.location").Str
}

func (f *fixture) rename(c *bt.Client, from, to string) *bt.Reply {
	return c.Post("c/tables/rename", bt.Rename([]string{f.db}, from, to))
}

func at(location string) string { return fmt.Sprintf(`"location":%q`, location) }

func update(updates ...string) string {
	return `{"requirements":[],"updates":[` + strings.Join(updates, ",") + `]}`
}

func setProperty(key, value string) string {
	return fmt.Sprintf(`{"action":"set-properties","updates":{%q:%q}}`, key, value)
}

// finishStaged is the commit with which Java ends a staged create.
func finishStaged(uuid, location string) string {
	return fmt.Sprintf(`{"requirements":[{"type":"assert-create"}],"updates":[{"action":"assign-uuid","uuid":%q},
		{"action":"upgrade-format-version","format-version":2},{"action":"add-schema","schema":%s},{"action":"set-current-schema","schema-id":-1},
		{"action":"add-spec","spec":{"spec-id":0,"fields":[]}},{"action":"set-default-spec","spec-id":-1},
		{"action":"add-sort-order","sort-order":{"order-id":0,"fields":[]}},{"action":"set-default-sort-order","sort-order-id":-1},
		{"action":"set-location","location":%q}]}`, uuid, bt.Schema, location)
}

const staged = `"stage-create":true`

// scenarios hold on every backend.
var scenarios = map[string]func(*testing.T, backend){
	"errors change nothing":         errorsChangeNothing,
	"a restart loses nothing":       restartLosesNothing,
	"listings are whole":            listingsAreWhole,
	"flat probes":                   flatProbes,
	"staged create":                 stagedCreate,
	"resent commits":                resentCommits,
	"stale sequence numbers":        staleSequenceNumbers,
	"concurrent appends":            concurrentAppends,
	"idempotency keys":              idempotencyKeys,
	"conditional and gzipped loads": conditionalAndGzippedLoads,
	"what is not granted is absent": ungrantedIsAbsent,
	"grants follow moves":           grantsFollowMoves,
	"no route takes another's path": noRouteTakesAnothersPath,
	"choosing a location":           choosingALocation,
	"registering":                   registering,
	"purge":                         purge,
	"undrop":                        undropRestoresTheLastState,
	"a purge waits":                 aPurgeWaits,
	"a dropped table holds places":  aDroppedTableHoldsItsPlaces,
	"clients notice no move":        clientsNoticeNoMove,
	"a namespace moves":             aNamespaceMoves,
	"a forward is renamed":          aForwardIsRenamed,
	"vending":                       vending,
	"vending to a staged create":    vendingToAStagedCreate,
	"policies":                      policies,
	"an overwritten metadata file":  overwrittenMetadataFile,
	"signing":                       signing,
	"a named file is no place":      aFileThatACommitNamesIsNoPlace,
}

func runScenarios(t *testing.T, b backend) {
	for name, scenario := range scenarios {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			scenario(t, b)
		})
	}
}

func TestNative(t *testing.T) { runScenarios(t, native) }
func TestREST(t *testing.T)   { runScenarios(t, remote) }
