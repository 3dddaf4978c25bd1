package testenv

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
)

// Kubernetes is an API server with its etcd. It has no controller and no kubelet, so no pod runs.
type Kubernetes struct {
	*Process
	Port, URL  string
	CA         string // the PEM certificate that it serves
	Kubeconfig string // the path of an administrator's
	Token      string // that administrator's
	Client     *http.Client
}

// KubernetesIssuer is the issuer of its service accounts' tokens. As in most clusters, nothing answers there.
const KubernetesIssuer = "https://kubernetes.default.svc.cluster.local"

// KubernetesTool returns the path of helm or crane.
func KubernetesTool(t T, name string) string { return Installed(t, "kubernetes", "env", "bin", name) }

// Certificate writes a self-signed certificate for 127.0.0.1 and its key, and returns their paths.
func Certificate(t T) (certificate, key string) {
	t.Helper()
	dir := TempDir(t)
	Command{Name: "openssl", Dir: dir, Args: []string{
		"openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2", "-subj", "/CN=test",
		"-addext", "subjectAltName=IP:127.0.0.1", "-out", "tls.crt", "-keyout", "tls.key",
	}}.Run(t)
	return filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key")
}

// StartKubernetes starts an API server that enforces RBAC.
func StartKubernetes(t T) *Kubernetes {
	t.Helper()
	etcd, peer := "http://"+Loopback(FreePort(t)), "http://"+Loopback(FreePort(t))
	Command{
		Name: "etcd", Ready: Answering(etcd + "/health"),
		Args: []string{
			KubernetesTool(t, "etcd"), "--listen-client-urls", etcd, "--advertise-client-urls", etcd,
			"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default=" + peer,
		},
	}.Start(t)

	certificate, key := Certificate(t)
	ca, err := os.ReadFile(certificate)
	must(t, err)
	trusted, dir, port := x509.NewCertPool(), TempDir(t), FreePort(t)
	trusted.AppendCertsFromPEM(ca)
	k := &Kubernetes{
		Port: port, URL: "https://" + Loopback(port), CA: string(ca), Token: "administrator-token-for-tests",
		Client: &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: trusted}}},
	}
	k.Kubeconfig = WriteFile(t, dir, "kubeconfig", fmt.Sprintf(`{"apiVersion": "v1", "kind": "Config", "current-context": "test",
		"clusters": [{"name": "test", "cluster": {"server": %q, "certificate-authority": %q}}],
		"users": [{"name": "test", "user": {"token": %q}}],
		"contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}]}`, k.URL, certificate, k.Token))
	k.Process = Command{
		Name: "kube-apiserver", Ready: k.ready,
		Args: []string{
			KubernetesTool(t, "kube-apiserver"), "--etcd-servers", etcd, "--bind-address", "127.0.0.1", "--secure-port", port,
			"--advertise-address", "127.0.0.1", "--endpoint-reconciler-type", "none", "--service-cluster-ip-range", "10.0.0.0/24",
			"--tls-cert-file", certificate, "--tls-private-key-file", key, "--authorization-mode", "RBAC",
			"--token-auth-file", WriteFile(t, dir, "tokens.csv", k.Token+",admin,admin,system:masters\n"),
			"--service-account-issuer", KubernetesIssuer, "--service-account-key-file", key, "--service-account-signing-key-file", key,
		},
	}.Start(t)
	return k
}

func (k *Kubernetes) ready() error {
	response, err := k.Client.Get(k.URL + "/readyz")
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("/readyz answered %s", response.Status)
	}
	return nil
}
