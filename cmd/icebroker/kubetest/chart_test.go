//go:build integration

package kubetest

import (
	"fmt"
	"net/http"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	bt "icebroker/broker/brokertest"
	"icebroker/internal/testenv"
)

const secretKey = "the secret key of these tests"

// onLoopback returns values that keep a server off the machine's other addresses, and its own address.
func onLoopback(t *testing.T) (values, address string) {
	address = testenv.Loopback(testenv.FreePort(t))
	return fmt.Sprintf("shutdownDelaySeconds: 0\nserver: {listen: %q, metrics-listen: %q}\n", address, testenv.Loopback(testenv.FreePort(t))), address
}

func eventually(t *testing.T, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, time.Minute, 50*time.Millisecond)
}

const orders = "lake/namespaces/sales/tables/orders"

func TestIntegrationOneReplicaOnAVolume(t *testing.T) {
	n := newNamespace(t, "single")
	n.createSecret("secrets", map[string]string{"root-secret": testenv.RootSecret, "secret-key": secretKey, "etl": "etl-secret"})
	n.createAccount("spark")
	values, address := onLoopback(t)
	values += "allowPlainHTTP: true\n"
	config := `
oidc:
  pods:
    issuer: ` + testenv.KubernetesIssuer + `
    audience: icebroker
    keys: ` + strconv.Quote(n.get("/openid/v1/jwks").Raw) + `
    principals: {"system:serviceaccount:single:spark": etl}
principals:
  etl: {secret: "${file:/etc/icebroker/secrets/etl}", roles: [engineers]}
catalogs:
  lake:
    storage: {warehouse: "file:///var/lib/icebroker/lake"}
    roles: {writers: {members: [engineers], grants: [{privileges: [CATALOG_MANAGE_CONTENT]}]}}
`
	pod := n.install(values, config)
	n.get("/api/v1/NS/persistentvolumeclaims/" + pod.Get(`spec.volumes.#(name=="data").persistentVolumeClaim.claimName`).Str)
	probe := func(kind string) func() error {
		return testenv.Answering("http://" + address + pod.Get("spec.containers.0."+kind+"Probe.httpGet.path").Str)
	}
	c := n.start(pod, probe("readiness"))
	require.NoError(t, probe("liveness")())
	require.Equal(t, address, testenv.Loopback(pod.Get(`spec.containers.0.ports.#(name=="api").containerPort`).Raw))

	anonymous := &bt.Client{T: t, URL: "http://" + address, Header: http.Header{}}
	etl, spark := anonymous.SignIn("etl", "etl-secret"), anonymous.With("Authorization", "Bearer "+n.token("spark", "icebroker"))
	etl.CreateNamespace("lake", "sales")
	etl.Post("lake/namespaces/sales/tables", bt.Table("orders")).Want(http.StatusOK)
	c.Restart(t)
	spark.Get(orders).Want(http.StatusOK)
	signed, forged := n.token("spark", "icebroker"), n.token("icebroker", "icebroker")
	anonymous.With("Authorization", "Bearer "+signed[:strings.LastIndex(signed, ".")]+forged[strings.LastIndex(forged, "."):]).
		Get(orders).Want(http.StatusUnauthorized)

	backup := testenv.WriteFile(t, testenv.TempDir(t), "backup", c.command("backup", "--config", "/etc/icebroker/config", "-").Run(t))

	require.Equal(t, pod.Raw, n.install(values, strings.Replace(config, "roles: [engineers]", "roles: []", 1)).Raw, "no pod is replaced")
	c.syncVolumes()
	eventually(t, func() bool { return spark.Get(orders).Status == http.StatusForbidden })
	require.NotEqual(t, pod.Raw, n.install(strings.Replace(values, "server: {", "server: {log-level: warn, ", 1), config).Raw, "the pods are replaced")

	c.Stop(syscall.SIGTERM)
	n.install(values+"restore: true", config)
	require.Zero(t, n.get("/apis/apps/v1/NS/deployments/icebroker").Get("spec.replicas").Int())
	restoring := n.create(n.get("/api/v1/NS/pods/icebroker-restore"))
	attach := restoring.command(restoring.args()...)
	attach.Args = append([]string{"sh", "-c", `cat "$0" | "$@"`, backup}, attach.Args...)
	require.Regexp(t, `Restored \d\d+ records`, attach.Run(t))
	// The same folder stands for the same volume.
	restoring.spec = n.install(values, config).Get("spec")
	serve := restoring.command(restoring.args()...)
	serve.Ready = probe("readiness")
	serve.Start(t)
	spark.Get("lake/namespaces/sales/tables").Want(http.StatusOK, "orders")
}

// anyObject defines a kind of the Prometheus Operator, but not its schema.
const anyObject = `{"metadata": {"name": "%[1]ss.monitoring.coreos.com"}, "spec": {"group": "monitoring.coreos.com", "scope": "Namespaced",
	"names": {"plural": "%[1]ss", "kind": %[2]q}, "versions": [{"name": "v1", "served": true, "storage": true,
	"schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}}]}}`

func TestIntegrationReplicasOnASharedStore(t *testing.T) {
	n, s3 := newNamespace(t, "shared"), testenv.SharedMinIO(t)
	for _, kind := range []string{"PodMonitor", "PrometheusRule"} {
		n.call(http.MethodPost, "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", fmt.Sprintf(anyObject, strings.ToLower(kind), kind))
	}
	n.createSecret("secrets", map[string]string{
		"root-secret": testenv.RootSecret, "secret-key": secretKey, "s3": s3.SecretKey,
		"store-url": testenv.SharedPostgres(t).NewDatabase(t), "redis-url": testenv.StartRedis(t).URL,
	})
	config := fmt.Sprintf(`
oidc:
  pods: {issuer: %q, audience: icebroker, in-cluster: true, roles-claim: kubernetes.io.namespace, roles: {shared: [analysts]}}
catalogs:
  lake:
    storage:
      warehouse: %s
      endpoint: %s
      region: us-east-1
      path-style-access: true
      access-key-id: %s
      secret-access-key: ${file:/etc/icebroker/secrets/s3}
      vending: {provider: sts}
    roles: {readers: {members: [analysts], grants: [{privileges: [TABLE_READ_DATA]}]}}
`, testenv.KubernetesIssuer, s3.Location("kubernetes"), s3.Endpoint, s3.AccessKey)
	const shape = `
sharedStore: true
redis: true
replicas: 3
ingress: {enabled: true, host: broker.example.com, className: nginx, tlsSecret: public}
monitoring: {enabled: true, labels: {release: prometheus}, runbookURL: "https://wiki.example.com/runbook"}
serviceAccount: {annotations: {example.com/role: broker}}
`
	values, address := onLoopback(t)
	c := n.start(n.install(values+shape+"allowPlainHTTP: true", config), testenv.Answering("http://"+address+"/readyz"))
	require.EqualValues(t, 1, n.get("/apis/policy/v1/NS/poddisruptionbudgets/icebroker").Get("spec.maxUnavailable").Int())
	require.Empty(t, n.get("/api/v1/NS/persistentvolumeclaims").Get("items").Array())
	require.Equal(t, "https://wiki.example.com/runbook#icebrokerdown",
		n.get("/apis/monitoring.coreos.com/v1/NS/prometheusrules/icebroker").Get("spec.groups.0.rules.0.annotations.runbook_url").Str)

	anonymous := &bt.Client{T: t, URL: "http://" + address, Header: http.Header{}}
	root := anonymous.SignIn("root", testenv.RootSecret)
	root.CreateNamespace("lake", "sales")
	root.Post("lake/namespaces/sales/tables", bt.Table("orders")).Want(http.StatusOK)

	other := newNamespace(t, "other")
	n.createAccount("report")
	other.createAccount("report")
	load := func(token string) *bt.Reply {
		return anonymous.With("Authorization", "Bearer "+token).With("X-Iceberg-Access-Delegation", "vended-credentials").Get(orders)
	}
	load(n.token("report", "icebroker")).Want(http.StatusOK, "s3.session-token")
	load(n.token("report", "another-service")).Want(http.StatusUnauthorized)
	load(other.token("report", "icebroker")).Want(http.StatusForbidden, "pods:system:serviceaccount:other:report")
	eventually(t, func() bool {
		return strings.Contains(c.Log(), `"principal":"pods:system:serviceaccount:shared:report"`)
	})

	// The API server gives its keys only to a caller with a token.
	c.Stop(syscall.SIGTERM)
	testenv.WriteFile(t, c.root, "var/run/secrets/kubernetes.io/serviceaccount/token", "expired")
	c.Restart(t)
	load(n.token("report", "icebroker")).Want(http.StatusServiceUnavailable)

	certificate, key := testenv.Certificate(t)
	n.createSecret("tls", map[string]string{"tls.crt": readFile(t, certificate), "tls.key": readFile(t, key)})
	values, address = onLoopback(t)
	pod := n.install(values+shape+"tlsSecret: tls", config)
	require.Equal(t, "HTTPS", pod.Get("spec.containers.0.readinessProbe.httpGet.scheme").Str)
	n.start(pod, func() error {
		_, _, err := testenv.Command{Args: []string{"curl", "--fail", "--cacert", certificate, "https://" + address + "/readyz"}}.Try(t)
		return err
	})
}

func readFile(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

func TestIntegrationTheChartRefusesMistakenValues(t *testing.T) {
	for values, reason := range map[string]string{
		"replicas=2":             "needs sharedStore",
		"replicaCount=2":         "replicaCount",
		"allowPlainHTTP=false":   "set tlsSecret",
		"existingSecret=":        "existingSecret",
		"ingress.enabled=true":   "ingress.host",
		"config.server.listen=x": "move the server section",
		"server.store=x":         "set sharedStore in place of server.store",
	} {
		_, refusal, err := helm(t, "template", chart, "--set", "image=icebroker:1,existingSecret=secrets,allowPlainHTTP=true", "--set", values).Try(t)
		require.Error(t, err, values)
		require.Contains(t, refusal, reason)
	}
}
