package policy

import (
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"regexp"
	"strconv"
	"strings"
)

// chosenRounds is the PBKDF2 cost for a secret that a person chose. It is SCRAM's default, about a millisecond. A plan
// checks every declared secret, so more would slow each start. Hashes are stored encrypted, so a copy of the store
// alone gives nothing to guess against.
const chosenRounds = 4096

var generatedSecret = regexp.MustCompile(`^ibs_[A-Z2-7]{26,}$`)

// NewSecret returns a secret that cannot be guessed, and that secret scanners can recognise.
func NewSecret() string { return "ibs_" + rand.Text() }

// HashSecret returns a salted hash of a principal's secret.
func HashSecret(secret string) string { return hashWith(rand.Text(), roundsFor(secret), secret) }

// VerifySecret reports whether hash came from HashSecret(secret). The time it takes says nothing about the hash.
func VerifySecret(hash, secret string) bool {
	salt := hash[:max(0, strings.IndexByte(hash, '$'))]
	computed := hashWith(salt, roundsFor(secret), secret)
	return subtle.ConstantTimeCompare([]byte(computed), []byte(hash)) == 1 && hash != ""
}

func roundsFor(secret string) int {
	if generatedSecret.MatchString(secret) {
		return 1
	}
	return chosenRounds
}

func hashWith(salt string, rounds int, secret string) string {
	// Hashing first keeps HMAC from padding the secret with zero bytes, and FIPS mode from refusing a short one.
	digest := sha256.Sum256([]byte(secret))
	key, err := pbkdf2.Key(sha256.New, string(digest[:]), []byte("icebroker secret "+salt), rounds, sha256.Size)
	if err != nil {
		panic(err) // only for a length that is not used here
	}
	return salt + "$pbkdf2-sha256$" + strconv.Itoa(rounds) + "$" + hex.EncodeToString(key)
}
