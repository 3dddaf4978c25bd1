package testenv

import (
	"os"
	"path/filepath"
)

// S3 says how to reach a bucket of an S3-compatible store. Requests are path-style.
type S3 struct {
	Endpoint  string // http://host:port
	Region    string
	AccessKey string
	SecretKey string
	Bucket    string
}

// Location returns the s3:// URL of a path in the bucket.
func (s S3) Location(path string) string { return "s3://" + s.Bucket + "/" + path }

// Properties returns the settings with which Iceberg's clients reach the store.
func (s S3) Properties() map[string]string {
	return map[string]string{
		"s3.endpoint": s.Endpoint, "s3.path-style-access": "true", "s3.region": s.Region, "client.region": s.Region,
		"s3.access-key-id": s.AccessKey, "s3.secret-access-key": s.SecretKey,
	}
}

// MinIO is an S3 server with STS on the same endpoint. The keys are its root user's.
type MinIO struct {
	*Process
	S3
	data string
}

// SharedMinIO returns the test binary's MinIO.
var SharedMinIO = Shared(StartMinIO)

// StartMinIO starts MinIO with one empty bucket.
func StartMinIO(t T) *MinIO {
	t.Helper()
	addr, dir := Loopback(FreePort(t)), TempDir(t)
	m := &MinIO{S3: S3{
		Endpoint: "http://" + addr, Region: "us-east-1",
		AccessKey: "minio-root", SecretKey: "minio-root-secret", Bucket: "warehouse",
	}}
	data := filepath.Join(dir, "data")
	m.data = data
	must(t, os.MkdirAll(filepath.Join(data, m.Bucket), 0o755)) // MinIO takes a folder for a bucket
	m.Process = Command{
		Name: "minio",
		Args: []string{Installed(t, "minio", "env", "bin", "minio"), "server", "--quiet", "--address", addr, "--certs-dir", dir, data},
		Env: []string{
			"MINIO_UPDATE=off", "MINIO_BROWSER=off", "MINIO_ROOT_USER=" + m.AccessKey, "MINIO_ROOT_PASSWORD=" + m.SecretKey,
			"MINIO_CI_CD=on", // no large buffers in advance
		},
		Ready: Answering(m.Endpoint + "/minio/health/cluster"),
	}.Start(t)
	return m
}

// Clone copies an object of a few kilobytes, far faster than through the API. MinIO keeps such an object whole in one file,
// which does not hold its name.
func (m *MinIO) Clone(t T, from string, to ...string) {
	t.Helper()
	const file = "xl.meta"
	stored, err := os.ReadFile(filepath.Join(m.data, m.Bucket, from, file))
	must(t, err)
	for _, path := range to {
		WriteFile(t, filepath.Join(m.data, m.Bucket, path), file, string(stored))
	}
}
