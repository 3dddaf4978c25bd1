package broker_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	bt "icebroker/broker/brokertest"
)

// bucket stands in for S3 and STS, to count what the broker asks of them and to fail on demand.
type bucket struct {
	url               string
	hangDeletes, hung atomic.Bool
	// lifetime is that of the next credential.
	lifetime atomic.Int64
	// reads counts the requests for files and for listings.
	reads atomic.Int64

	mu       sync.Mutex
	files    map[string]string
	modified map[string]time.Time
	policies []string
	writes   int
}

func startOnS3(t *testing.T, b backend, provider string) (*fixture, *bucket) {
	s3 := &bucket{files: map[string]string{}, modified: map[string]time.Time{}}
	s3.lifetime.Store(int64(time.Hour))
	server := httptest.NewServer(s3)
	t.Cleanup(server.Close)
	s3.url = server.URL
	vending := ""
	if provider != "" {
		vending = ", vending: {provider: " + provider + "}"
	}
	return startOn(t, b, "s3://lake/wh", `{warehouse: "s3://lake/wh", endpoint: "`+s3.url+
		`", region: us-east-1, path-style-access: true, access-key-id: server, secret-access-key: server-secret`+vending+`}`), s3
}

func (b *bucket) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	if b.hangDeletes.Load() && (r.Method == "DELETE" || r.URL.Query().Has("delete")) {
		b.hung.Store(true)
		<-r.Context().Done()
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if r.Method == http.MethodGet {
		b.reads.Add(1)
	}
	file := "s3:/" + r.URL.Path
	switch text, found := b.files[file]; {
	case r.URL.Path == "/":
		form, _ := url.ParseQuery(string(body))
		b.policies = append(b.policies, form.Get("Policy"))
		_, _ = fmt.Fprintf(w, `<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>%d</AccessKeyId><SecretAccessKey>s</SecretAccessKey>
			<SessionToken>t</SessionToken><Expiration>%s</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>`,
			len(b.policies)-1, time.Now().Add(time.Duration(b.lifetime.Load())).UTC().Format(time.RFC3339))
	case r.URL.Query().Has("delete"):
		for _, key := range regexp.MustCompile(`<Key>(.*?)</Key>`).FindAllStringSubmatch(string(body), -1) {
			delete(b.files, "s3://lake/"+key[1])
		}
		_, _ = io.WriteString(w, "<DeleteResult/>")
	case r.URL.Query().Has("list-type"):
		listing := ""
		for name := range b.files {
			if key := strings.TrimPrefix(name, "s3://lake/"); strings.HasPrefix(key, r.URL.Query().Get("prefix")) {
				listing += "<Contents><Key>" + key + "</Key><Size>1</Size><LastModified>" +
					b.modified[name].UTC().Format("2006-01-02T15:04:05.000Z") + "</LastModified></Contents>"
			}
		}
		_, _ = io.WriteString(w, "<ListBucketResult>"+listing+"</ListBucketResult>")
	case r.Method == "PUT":
		b.files[file], b.modified[file], b.writes = string(body), time.Now(), b.writes+1
	case r.Method == "DELETE":
		delete(b.files, file)
	case found:
		_, _ = io.WriteString(w, text)
	default:
		http.Error(w, "<Error><Code>NoSuchKey</Code></Error>", http.StatusNotFound)
	}
}

// putAt stores a file that was written at the given time.
func (b *bucket) putAt(file, text string, modified time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.files[file], b.modified[file] = text, modified
}

func (b *bucket) put(file, text string) { b.putAt(file, text, time.Now()) }
func (b *bucket) has(file string) bool  { b.mu.Lock(); defer b.mu.Unlock(); return b.files[file] != "" }
func (b *bucket) changes() int          { b.mu.Lock(); defer b.mu.Unlock(); return b.writes + len(b.policies) }

// policyOf returns the session policy of the one credential in an answer.
func (b *bucket) policyOf(t *testing.T, reply *bt.Reply) string {
	require.Len(t, reply.Strings("storage-credentials"), 1, reply.Body)
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.policies[reply.Get(`storage-credentials.0.config.s3\.access-key-id`).Int()]
}

func asking(c *bt.Client) *bt.Client {
	return c.With("X-Iceberg-Access-Delegation", "vended-credentials")
}

func scopeOf(location string) string { return strings.TrimPrefix(location, "s3://") + "/*" }

func vending(t *testing.T, b backend) {
	f, s3 := startOnS3(t, b, "sts")
	place := f.create("orders")
	reader := asking(f.As("reader"))
	f.Root.Get("config?warehouse=c").Want(200, s3.url, "us-east-1")
	require.NotContains(t, f.Root.Get(f.table("orders")).Want(200, s3.url).Body, "access-key")

	loaded := reader.Get(f.table("orders")).Want(200)
	require.Contains(t, s3.policyOf(t, loaded), scopeOf(place))
	require.NotContains(t, s3.policyOf(t, loaded), "PutObject")
	require.Contains(t, s3.policyOf(t, asking(f.As("maker")).Get(f.table("orders"))), "PutObject")

	renewed := reader.Get("/api/catalog/" + loaded.Get(`config.client\.refresh-credentials-endpoint`).Str).Want(200)
	require.Equal(t, s3.policyOf(t, loaded), s3.policyOf(t, renewed))
	require.Greater(t, renewed.Get(`storage-credentials.0.config.s3\.session-token-expires-at-ms`).Int(), time.Now().Add(5*time.Minute).UnixMilli())
	reader.With("If-None-Match", loaded.Header.Get("ETag")).Get(f.table("orders")).Want(304)

	s3.lifetime.Store(int64(-time.Second))
	expired := asking(f.Root).Get(f.table("orders")).Want(200)
	s3.lifetime.Store(int64(time.Hour))
	asking(f.Root).With("If-None-Match", expired.Header.Get("ETag")).Get(f.table("orders")).Want(200)

	alias := asking(f.Root).Post(f.ns+"/tables", bt.Table("alias", at("s3a://lake/wh/alias"))).Want(200)
	require.Equal(t, "s3a://lake/wh/alias", alias.Get("metadata.location").Str)
	require.Contains(t, alias.Get("storage-credentials.0.prefix").Str, "s3a://lake/wh/alias")

	f.Apply("strand-tables: [c]\n" + strings.Replace(f.config, "s3://lake/wh", "s3://lake/new", 1))
	reader.Get(f.table("orders")).Want(403)
	reader.Get(f.table("orders") + "/credentials").Want(403)
}

func vendingToAStagedCreate(t *testing.T, b backend) {
	f, s3 := startOnS3(t, b, "sts")
	maker := asking(f.As("maker"))
	stage := maker.Post(f.ns+"/tables", bt.Table("t", staged)).Want(200)
	place := stage.Get("metadata.location").Str
	require.Contains(t, s3.policyOf(t, stage), scopeOf(place))

	f.Restart()
	refresh := "/api/catalog/" + stage.Get(`config.client\.refresh-credentials-endpoint`).Str
	require.Equal(t, s3.policyOf(t, stage), s3.policyOf(t, maker.Get(refresh).Want(200)))
	f.Root.Get(refresh).Want(404)

	s3.put(place+"/data/0.parquet", "rows")
	maker.Post(f.table("t"), finishStaged(stage.Get("metadata.table-uuid").Str, place)).Want(200)
	require.Equal(t, s3.policyOf(t, stage), s3.policyOf(t, f.Root.Get(refresh).Want(200)))
}

func overwrittenMetadataFile(t *testing.T, b backend) {
	f, s3 := startOnS3(t, b, "sts")
	maker, unknown := asking(f.As("maker")), f.namespaceLocation()+"/unknown"
	s3.put(unknown+"/part-0.parquet", "rows of a table that the broker has never seen")
	created := maker.Post(f.ns+"/tables", bt.Table("t")).Want(200)
	own := created.Get("metadata.location").Str
	s3.put(created.Get("metadata-location").Str, strings.Replace(created.Get("metadata").Raw, `"`+own+`"`, `"`+unknown+`"`, 1))
	if f.upstream != nil {
		f.upstream.Restart()
	}
	f.Restart()

	refused := func() {
		before := s3.changes()
		maker.Get(f.table("t")).Want(403, "not set through the broker", "icebroker adopt")
		maker.Get(f.table("t") + "/credentials").Want(403)
		require.Equal(t, before, s3.changes())
	}
	// A commit copies the location into a new file there, and into the upstream's record. Neither is proof.
	maker.Post(f.table("t"), bt.Append("main", 0, 1, 1)).Want(200)
	refused()
	maker.Post(f.table("t"), update(`{"action":"set-location",`+at(unknown)+`}`)).Want(200)
	maker.Post(f.table("t"), bt.Append("main", 1, 2, 2)).Want(200)
	refused()
	f.rename(maker, "t", "u").Want(204)
	maker.Get(f.table("u")).Want(403)
	f.rename(maker, "u", "t").Want(204)

	maker.Post(f.table("t"), update(`{"action":"set-location",`+at(own)+`}`)).Want(200)
	require.Contains(t, s3.policyOf(t, maker.Get(f.table("t")).Want(200)), scopeOf(own))
	require.NotContains(t, s3.policyOf(t, maker.Get(f.table("t")).Want(200)), "unknown")
}

func TestADoubtfulDataPathCanBeRemovedOrReplaced(t *testing.T) {
	f, s3 := startOnS3(t, remote, "sts")
	maker := asking(f.As("maker"))
	own := f.create("t")
	for _, repair := range []string{`{"action":"remove-properties","removals":["write.data.path"]}`, setProperty("write.data.path", own+"/files")} {
		maker.Get(f.table("t")).Want(200)
		f.upstream.Root.Post("lake/namespaces/"+f.db+"/tables/t", update(setProperty("write.data.path", f.warehouse+"/elsewhere"))).Want(200)
		maker.Get(f.table("t")).Want(403, "not set through the broker")
		maker.Post(f.table("t"), update(repair)).Want(200)
	}
	require.NotContains(t, s3.policyOf(t, maker.Get(f.table("t")).Want(200)), "elsewhere")
}

func signing(t *testing.T, b backend) {
	f, s3 := startOnS3(t, b, "sign")
	orders, other := f.create("orders"), f.create("other")
	reader := f.As("reader")
	route := reader.With("X-Iceberg-Access-Delegation", "remote-signing").Get(f.table("orders")).Want(200).Get(`config.s3\.signer\.endpoint`).Str
	request := func(method, place string) map[string]any {
		return map[string]any{"method": method, "region": "us-east-1", "headers": map[string]any{}, "uri": s3.url + place[len("s3:/"):] + "/data/0.parquet"}
	}
	for _, route := range []string{"/api/catalog/" + route, "aws/s3/sign"} {
		reader.Post(route, request("GET", orders)).Want(200, "AWS4-HMAC-SHA256")
		reader.Post(route, request("PUT", orders)).Want(403)
		reader.Post(route, request("GET", other)).Want(403)
		f.Root.Post(route, request("PUT", orders)).Want(200)
	}
	require.Equal(t, reader.Post("aws/s3/sign", request("GET", other)).Body, reader.Post("aws/s3/sign", request("GET", other+"2")).Body)
}

func TestAskingWhereThereIsNoProvider(t *testing.T) {
	f, _ := startOnS3(t, native, "")
	f.create("t")
	f.Root.Get(f.table("t")).Want(200)
	asking(f.Root).Get(f.table("t")).Want(400, "provider")
	asking(f.Root).Post(f.ns+"/tables", bt.Table("u")).Want(400, "provider")
	f.Root.Get(f.table("u")).Want(404)

	none, _ := startOnS3(t, native, "none")
	for _, f := range []*fixture{none, start(t, native)} {
		require.NotContains(t, asking(f.Root).Post(f.ns+"/tables", bt.Table("t")).Want(200).Body, "secret")
		asking(f.Root).Get(f.table("t")).Want(200)
	}
}

func TestLocationsThatAnUpstreamReportsAreNotTrusted(t *testing.T) {
	f, s3 := startOnS3(t, remote, "sts")
	victim := f.create("victim")
	direct := "lake/namespaces/" + f.db + "/tables"
	f.upstream.Root.Post(direct, bt.Table("orders")).Want(200)
	asking(f.Root).Get(f.table("orders")).Want(200)
	for _, place := range []string{victim, victim + "/data", f.namespaceLocation(), "s3://lake/wh", "s3://lake/elsewhere"} {
		current := f.upstream.Root.Get(direct + "/orders")
		s3.put(current.Get("metadata-location").Str, strings.Replace(current.Get("metadata").Raw, `"`+current.Get("metadata.location").Str+`"`, `"`+place+`"`, 1))
		f.upstream.Restart()
		f.Restart()

		f.Root.Get(f.table("orders")).Want(200, `"`+place+`"`)
		asking(f.Root).Get(f.table("orders")).Want(403)
		f.Root.Get(f.table("orders") + "/credentials").Want(403)
	}
}

func TestALocationFollowsChangesMadeDirectlyUpstream(t *testing.T) {
	f, _ := startOnS3(t, remote, "sts")
	f.create("t")
	f.upstream.Root.Post("lake/tables/rename", bt.Rename([]string{f.db}, "t", "u")).Want(204)
	place := asking(f.Root).Get(f.table("u")).Want(200).Get("metadata.location").Str
	f.Root.Post(f.ns+"/tables", bt.Table("v", at(place))).Want(403)
	f.upstream.Root.Delete("lake/namespaces/" + f.db + "/tables/u").Want(204)
	f.upstream.Root.Post(ownAPI+"lake/purge", f.dropped("u")).Want(200) // the upstream is a broker too, and keeps it
	f.create("v", at(place))
}

func TestRelayedCredentials(t *testing.T) {
	f, s3 := startOnS3(t, remote, "sts")
	f.upstream.Apply(`
principals: {viewer: {secret: $SECRET, roles: [viewers]}}
catalogs: {lake: {storage: ` + f.storage + `, roles: {viewers: {members: [viewers], grants: [{privileges: [TABLE_READ_DATA]}]}}}}`)
	relaying := strings.Replace(f.config, "storage: "+f.storage, "", 1)
	f.Apply(relaying)
	place := asking(f.Root).Post(f.ns+"/tables", bt.Table("orders")).Want(200).Get("metadata.location").Str
	reader := asking(f.As("reader"))
	reader.Get(f.table("orders")).Want(400, "reader-auth")

	f.Apply(strings.Replace(relaying, "remote-catalog: lake,", "remote-catalog: lake, reader-auth: {type: oauth2, client-id: viewer, client-secret: $SECRET},", 1))
	loaded := reader.Get(f.table("orders")).Want(200)
	require.Contains(t, s3.policyOf(t, loaded), scopeOf(place))
	require.NotContains(t, s3.policyOf(t, loaded), "PutObject")
	require.NotContains(t, loaded.Body, "v1/lake")
	require.Empty(t, loaded.Header.Get("ETag"))
	refresh := loaded.Get(`config.client\.refresh-credentials-endpoint`).Str
	require.Equal(t, "v1/"+f.table("orders")+"/credentials", refresh)
	require.NotContains(t, s3.policyOf(t, reader.Get("/api/catalog/"+refresh).Want(200)), "PutObject")

	maker := asking(f.As("maker"))
	stage := maker.Post(f.ns+"/tables", bt.Table("t", staged)).Want(200)
	require.Contains(t, s3.policyOf(t, maker.Get(f.table("t")+"/credentials").Want(200)), scopeOf(stage.Get("metadata.location").Str))
	maker.Post(f.table("t"), finishStaged(stage.Get("metadata.table-uuid").Str, stage.Get("metadata.location").Str)).Want(200)
}
