package testenv

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"math/big"
	"net"
	"strings"
	"time"
)

// The user that a Kafka knows, under every SASL mechanism.
const (
	KafkaUser     = "producer"
	KafkaPassword = "kafka-password-for-tests"
)

// Kafka is a cluster of one broker, whose topics have four partitions.
type Kafka struct {
	*Process
	// Addr takes plain text from anyone. SecureAddr wants TLS and SASL, and has the certificate in the file CA.
	Addr, SecureAddr, CA string
}

// StartKafka starts Kafka.
func StartKafka(t T) *Kafka {
	t.Helper()
	dir := TempDir(t)
	certificate, key := loopbackCertificate(t)
	k := &Kafka{Addr: Loopback(FreePort(t)), SecureAddr: Loopback(FreePort(t)), CA: WriteFile(t, dir, "ca.pem", certificate)}
	config := WriteFile(t, dir, "server.properties", strings.NewReplacer(
		"$OPEN", k.Addr, "$SECURE", k.SecureAddr, "$CONTROLLER", Loopback(FreePort(t)), "$DIR", dir, "$USER", KafkaUser, "$PASSWORD", KafkaPassword,
		"$KEYS", WriteFile(t, dir, "keys.pem", key+certificate),
	).Replace(`
process.roles=broker,controller
node.id=1
controller.quorum.voters=1@$CONTROLLER
controller.listener.names=CONTROLLER
listeners=OPEN://$OPEN,SECURE://$SECURE,CONTROLLER://$CONTROLLER
listener.security.protocol.map=OPEN:PLAINTEXT,SECURE:SASL_SSL,CONTROLLER:PLAINTEXT
inter.broker.listener.name=OPEN
log.dirs=$DIR/logs
log.cleaner.enable=false
num.partitions=4
ssl.keystore.type=PEM
ssl.keystore.location=$KEYS
sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512
listener.name.secure.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required user_$USER="$PASSWORD";
listener.name.secure.scram-sha-256.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
listener.name.secure.scram-sha-512.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
`))
	java := func(args ...string) []string { return append(JVM(Installed(t, "kafka", "jars")+"/*"), args...) }
	user := "=[name=" + KafkaUser + ",password=" + KafkaPassword + "]"
	Command{Name: "kafka's storage tool", Args: java("kafka.tools.StorageTool", "format", "--config", config, "--cluster-id", "aWNlYnJva2VyLXRlc3RzIQ",
		"--add-scram", "SCRAM-SHA-256"+user, "--add-scram", "SCRAM-SHA-512"+user)}.Run(t)
	k.Process = Command{Name: "kafka", Args: java("kafka.Kafka", config), Ready: Listening(k.SecureAddr)}.Start(t)
	return k
}

// loopbackCertificate returns a self-signed certificate for 127.0.0.1 and its key, as PEM.
func loopbackCertificate(t T) (certificate, key string) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: "loopback"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
	}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	must(t, err)
	encoded, err := x509.MarshalPKCS8PrivateKey(private)
	must(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})), string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encoded}))
}
