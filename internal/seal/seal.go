// Package seal encrypts what the server keeps outside its own memory, under keys that can be rotated.
//
// A Keyring seals a value for a named purpose, opens it again, and derives keys for other uses.
//
// It imports no other package of the project.
package seal

import (
	"crypto/cipher"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"

	"golang.org/x/crypto/chacha20poly1305"
)

// MinKeyLength is the fewest bytes that a secret key may have.
const MinKeyLength = 16

// XChaCha20's nonce is long enough to be random for any number of messages.
const nonceSize = chacha20poly1305.NonceSizeX

// ErrCannotOpen says that a value was sealed with another key or for another purpose, or was changed.
var ErrCannotOpen = errors.New("no secret key of this server opens the sealed value")

// Keyring seals with its current key and opens with any of its keys. It is safe for concurrent use.
type Keyring struct {
	secrets []string
	ciphers []cipher.AEAD
}

// New makes a ring from long random strings.
func New(current string, previous ...string) (*Keyring, error) {
	ring := &Keyring{secrets: append([]string{current}, previous...)}
	for _, secret := range ring.secrets {
		if len(secret) < MinKeyLength {
			return nil, fmt.Errorf("a secret key needs at least %d characters; make one with `openssl rand -hex 32`", MinKeyLength)
		}
		aead, err := chacha20poly1305.NewX(derive(secret, "seal"))
		if err != nil {
			return nil, err
		}
		ring.ciphers = append(ring.ciphers, aead)
	}
	return ring, nil
}

// Seal encrypts plain so that it opens only for the same purpose.
func (k *Keyring) Seal(purpose string, plain []byte) []byte {
	nonce := make([]byte, nonceSize, nonceSize+len(plain)+chacha20poly1305.Overhead)
	rand.Read(nonce)
	return k.ciphers[0].Seal(nonce, nonce, plain, []byte(purpose))
}

// Open reverses Seal, or returns ErrCannotOpen.
func (k *Keyring) Open(purpose string, sealed []byte) ([]byte, error) {
	if len(sealed) < nonceSize {
		return nil, ErrCannotOpen
	}
	for _, aead := range k.ciphers {
		if plain, err := aead.Open(nil, sealed[:nonceSize], sealed[nonceSize:], []byte(purpose)); err == nil {
			return plain, nil
		}
	}
	return nil, ErrCannotOpen
}

// Derive returns a 32-byte key for one purpose from each key of the ring, the current one first.
func (k *Keyring) Derive(purpose string) [][]byte {
	keys := make([][]byte, len(k.secrets))
	for i, secret := range k.secrets {
		keys[i] = derive(secret, "derive "+purpose)
	}
	return keys
}

// Format keeps the keys out of logs and errors.
func (*Keyring) Format(out fmt.State, _ rune) { _, _ = out.Write([]byte("keyring")) }

func derive(secret, label string) []byte {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte("icebroker " + label))
	return mac.Sum(nil)
}
