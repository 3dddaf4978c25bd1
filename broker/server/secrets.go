package server

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"

	"icebroker/conf"
	"icebroker/internal/seal"
	"icebroker/internal/settings"
	"icebroker/policy"
)

// Keys returns the server's keyring. A shared store gets no generated key, which other replicas would lack: the ring
// is then nil, and the store's check says so.
func Keys(server *conf.Server) (_ *seal.Keyring, err error) {
	current := server.SecretKey
	if current == "" && server.Store != "" {
		return nil, nil
	}
	if current == "" {
		if current, err = generatedSecret(filepath.Join(server.DataDir, conf.SecretKeyFile)); err != nil {
			return nil, err
		}
	}
	previous := make([]string, len(server.PreviousSecretKeys))
	for i, key := range server.PreviousSecretKeys {
		previous[i] = string(key)
	}
	return seal.New(string(current), previous...)
}

// generatedSecret reads a secret from a file that only its owner can read, writing a new one the first time.
func generatedSecret(path string) (settings.Secret, error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		text = []byte(policy.NewSecret() + "\n")
		err = renameio.WriteFile(path, text, 0o600)
	}
	return settings.Secret(strings.TrimSpace(string(text))), err
}
