//go:build integration

package kubetest

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"icebroker/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var chart = testenv.Root("packaging", "helm", "icebroker")

// sharedImage is the name of what `make image` has pushed to a local registry.
var sharedImage = testenv.Shared(func(t testenv.T) string {
	address, crane := testenv.Loopback(testenv.FreePort(t)), testenv.KubernetesTool(t, "crane")
	testenv.Command{Name: "registry", Args: []string{crane, "registry", "serve", "--address", address}, Ready: testenv.Listening(address)}.Start(t)
	image := address + "/icebroker:test"
	testenv.Command{
		Name: "make image", Args: []string{"make", "image", "IMAGE=" + image, "ARCHITECTURES=amd64"}, Dir: testenv.Root(),
		Env: []string{"PATH=" + os.Getenv("PATH") + ":" + filepath.Dir(crane)},
	}.Run(t)
	return image
})

var sharedCluster = testenv.Shared(testenv.StartKubernetes)

// namespace is one test's part of the cluster. It admits only pods that meet the restricted security standard.
type namespace struct {
	*testenv.Kubernetes
	t    *testing.T
	name string
}

func newNamespace(t *testing.T, name string) namespace {
	n := namespace{sharedCluster(t), t, name}
	n.call(http.MethodPost, "/api/v1/namespaces", `{"metadata": {"name": "`+name+`", "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}`)
	return n
}

// call sends a request as the administrator. NS in the path stands for the namespace's part of it.
func (n namespace) call(method, path, body string) gjson.Result {
	n.t.Helper()
	request, err := http.NewRequest(method, n.URL+strings.Replace(path, "NS", "namespaces/"+n.name, 1), strings.NewReader(body))
	require.NoError(n.t, err)
	request.Header = http.Header{"Authorization": {"Bearer " + n.Token}, "Content-Type": {"application/json"}}
	response, err := n.Client.Do(request)
	require.NoError(n.t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	require.NoError(n.t, err)
	require.Less(n.t, response.StatusCode, 300, "%s %s: %s", method, path, answer)
	return gjson.ParseBytes(answer)
}

func (n namespace) get(path string) gjson.Result {
	n.t.Helper()
	return n.call(http.MethodGet, path, "")
}

func (n namespace) createSecret(name string, data map[string]string) {
	encoded, err := json.Marshal(data)
	require.NoError(n.t, err)
	n.call(http.MethodPost, "/api/v1/NS/secrets", fmt.Sprintf(`{"metadata": {"name": %q}, "stringData": %s}`, name, encoded))
}

func (n namespace) createAccount(name string) {
	n.call(http.MethodPost, "/api/v1/NS/serviceaccounts", `{"metadata": {"name": "`+name+`"}}`)
}

func (n namespace) token(account, audience string) string {
	return n.call(http.MethodPost, "/api/v1/NS/serviceaccounts/"+account+"/token", `{"spec": {"audiences": ["`+audience+`"]}}`).Get("status.token").Str
}

func helm(t *testing.T, args ...string) testenv.Command {
	return testenv.Command{Name: "helm", Args: append([]string{testenv.KubernetesTool(t, "helm")}, args...), Env: []string{"HOME=" + testenv.TempDir(t)}}
}

// install installs or upgrades the release "icebroker", and returns its pod, which the cluster must admit.
func (n namespace) install(values, config string) gjson.Result {
	dir := testenv.TempDir(n.t)
	helm(n.t, "upgrade", "--install", "icebroker", chart, "--kubeconfig", n.Kubeconfig, "--namespace", n.name,
		"--values", testenv.WriteFile(n.t, dir, "values.yaml", values), "--set", "image="+sharedImage(n.t)+",existingSecret=secrets",
		"--set-file", "config="+testenv.WriteFile(n.t, dir, "icebroker.yaml", config)).Run(n.t)
	template := n.get("/apis/apps/v1/NS/deployments/icebroker").Get("spec.template")
	n.call(http.MethodPost, "/api/v1/NS/pods?dryRun=All", `{"metadata": {"name": "trial"}, "spec": `+template.Get("spec").Raw+`}`)
	return template
}

// container does a kubelet's work for one pod, in a folder that holds the image's files. All of them belong to root,
// so the pod's user can write only to a volume.
type container struct {
	namespace
	*testenv.Process
	spec    gjson.Result
	root    string
	program []string
}

func (n namespace) start(pod gjson.Result, ready func() error) *container {
	c := n.create(pod)
	serve := c.command(c.args()...)
	serve.Ready = ready
	c.Process = serve.Start(n.t)
	return c
}

func (n namespace) create(pod gjson.Result) *container {
	c := &container{namespace: n, spec: pod.Get("spec"), root: testenv.TempDir(n.t)}
	declared, crane := c.spec.Get("containers.0"), testenv.KubernetesTool(n.t, "crane")
	require.True(n.t, declared.Get("securityContext.readOnlyRootFilesystem").Bool())
	image := declared.Get("image").Str
	run := func(args ...string) string { return testenv.Command{Name: args[0], Args: args}.Run(n.t) }
	archive := filepath.Join(testenv.TempDir(n.t), "image.tar")
	run(crane, "export", "--platform", "linux/amd64", image, archive)
	run("tar", "--extract", "--no-same-owner", "--file", archive, "--directory", c.root)
	require.NoError(n.t, os.Chmod(c.root, 0o755))
	c.syncVolumes()
	const account = "var/run/secrets/kubernetes.io/serviceaccount/"
	testenv.WriteFile(n.t, c.root, account+"ca.crt", n.CA)
	testenv.WriteFile(n.t, c.root, account+"token", n.token(c.spec.Get("serviceAccountName").Str, testenv.KubernetesIssuer))

	config, user := gjson.Get(run(crane, "config", "--platform", "linux/amd64", image), "config"), c.spec.Get("securityContext")
	uid, gid := user.Get("runAsUser").Raw, user.Get("runAsGroup").Raw
	require.Equal(n.t, uid+":"+gid, config.Get("User").Str)
	c.program = []string{"unshare", "--root", c.root, "--wd", config.Get("WorkingDir").Str, "--setuid", uid, "--setgid", gid, config.Get("Entrypoint.0").Str}
	return c
}

func (c *container) args() (args []string) {
	for _, arg := range c.spec.Get("containers.0.args").Array() {
		args = append(args, arg.Str)
	}
	return args
}

func (c *container) command(args ...string) testenv.Command {
	return testenv.Command{
		Name: "icebroker in its image", Args: append(c.program[:len(c.program):len(c.program)], args...),
		Env: []string{"KUBERNETES_SERVICE_HOST=127.0.0.1", "KUBERNETES_SERVICE_PORT=" + c.Port},
	}
}

func (c *container) syncVolumes() {
	for _, mount := range c.spec.Get("containers.0.volumeMounts").Array() {
		dir, volume := filepath.Join(c.root, mount.Get("mountPath").Str), c.spec.Get(`volumes.#(name=="`+mount.Get("name").Str+`")`)
		require.NoError(c.t, os.MkdirAll(dir, 0o755))
		files := map[string]string{}
		switch {
		case volume.Get("configMap").Exists():
			for name, text := range c.get("/api/v1/NS/configmaps/" + volume.Get("configMap.name").Str).Get("data").Map() {
				files[name] = text.Str
			}
		case volume.Get("secret").Exists():
			for name, encoded := range c.get("/api/v1/NS/secrets/" + volume.Get("secret.secretName").Str).Get("data").Map() {
				text, err := base64.StdEncoding.DecodeString(encoded.Str)
				require.NoError(c.t, err)
				files[name] = string(text)
			}
		default:
			require.NoError(c.t, os.Chown(dir, 0, int(c.spec.Get("securityContext.fsGroup").Int())))
			require.NoError(c.t, os.Chmod(dir, 0o775))
			continue
		}
		c.project(dir, files)
	}
}

// project replaces a volume's files at once, as a kubelet does: each is a link through the link ..data.
func (c *container) project(dir string, files map[string]string) {
	version, err := os.MkdirTemp(dir, "..version")
	require.NoError(c.t, err)
	require.NoError(c.t, os.Chmod(version, 0o755))
	for name, text := range files {
		testenv.WriteFile(c.t, version, name, text)
		if err := os.Symlink("..data/"+name, filepath.Join(dir, name)); !os.IsExist(err) {
			require.NoError(c.t, err)
		}
	}
	require.NoError(c.t, os.Symlink(filepath.Base(version), dir+"/..next"))
	require.NoError(c.t, os.Rename(dir+"/..next", dir+"/..data"))
}
