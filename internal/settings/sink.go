package settings

import (
	"encoding/base64"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// The types of sink.
const (
	SinkWebhook = "webhook"
	SinkKafka   = "kafka"
)

// The SASL mechanisms of a Kafka sink.
const (
	SASLPlain    = "plain"
	SASLScram256 = "scram-sha-256"
	SASLScram512 = "scram-sha-512"
)

// EventTypes lists what a sink can ask for.
var EventTypes = []string{
	"table.created", "table.committed", "table.schema-changed", "table.renamed", "table.moved", "table.dropped",
	"view.created", "view.committed", "view.schema-changed", "view.renamed", "view.moved", "view.dropped",
	"generic-table.created", "generic-table.dropped", "namespace.created", "namespace.dropped", "access.changed",
}

// Sink is a place to which a realm's events are sent.
type Sink struct {
	Type string `json:"type" secret:"binding"`

	// URL gets a webhook's requests, and Secret signs them.
	URL    string `json:"url,omitempty" secret:"binding"`
	Secret Secret `json:"secret,omitempty" secret:"value"`

	Brokers []string `json:"brokers,omitempty" secret:"binding"`
	Topic   string   `json:"topic,omitempty"`
	SASL    *SASL    `json:"sasl,omitempty"`

	// TLS, even if it is empty, turns on TLS for Kafka.
	TLS     *TLS     `json:"tls,omitzero"`
	Timeout Duration `json:"timeout,omitempty"`
	// MaxBacklog is how many events wait for the sink before the oldest are given up.
	MaxBacklog int `json:"max-backlog,omitempty"`

	// Catalogs, Namespaces and Types each select the events to send, unless they are empty.
	Catalogs   []string   `json:"catalogs,omitempty"`
	Namespaces [][]string `json:"namespaces,omitempty"`
	Types      []string   `json:"types,omitempty"`
}

// SASL is how a sink signs in to Kafka.
type SASL struct {
	Mechanism string `json:"mechanism" secret:"binding"`
	User      string `json:"user" secret:"binding"`
	Password  Secret `json:"password,omitempty" secret:"value"`
}

const minSigningKey, maxBacklog = 16, 1_000_000

var topicName = regexp.MustCompile(`^[A-Za-z0-9._-]{1,249}$`)

// SigningKey reads Secret as Standard Webhooks does: after the prefix whsec_ it is base64, and otherwise the key itself.
func (s *Sink) SigningKey() ([]byte, error) {
	if encoded, prefixed := strings.CutPrefix(string(s.Secret), "whsec_"); prefixed {
		return base64.StdEncoding.DecodeString(encoded)
	}
	return []byte(s.Secret), nil
}

// Check lists the mistakes in the settings.
func (s *Sink) Check() (problems Problems) {
	switch s.Type {
	case SinkWebhook:
		s.checkWebhook(&problems)
	case SinkKafka:
		s.checkKafka(&problems)
	default:
		problems.Add("type", "must be %s or %s", SinkWebhook, SinkKafka)
	}
	if _, err := s.TLS.Config(); err != nil {
		problems.Add("tls", "%v", err)
	}
	if s.MaxBacklog < 0 || s.MaxBacklog > maxBacklog {
		problems.Add("max-backlog", "must be from 1 to %d", maxBacklog)
	}
	for _, name := range s.Types {
		if !slices.Contains(EventTypes, name) {
			problems.Add("types", "%q is not one of %s", name, strings.Join(EventTypes, ", "))
		}
	}
	if slices.ContainsFunc(s.Namespaces, func(levels []string) bool { return len(levels) == 0 }) {
		problems.Add("namespaces", "each needs at least one level, as in [[sales], [hr, payroll]]")
	}
	return problems
}

func (s *Sink) checkWebhook(problems *Problems) {
	if parsed, err := url.Parse(s.URL); err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Host == "" || parsed.User != nil {
		problems.Add("url", "must be an https:// or http:// URL without a password")
	}
	if key, err := s.SigningKey(); s.Secret != Masked && (err != nil || len(key) < minSigningKey) {
		problems.Add("secret", "needs at least %d characters, or whsec_ and as many bytes in base64; `openssl rand -hex 32` makes a good one", minSigningKey)
	}
	if len(s.Brokers) > 0 || s.Topic != "" || s.SASL != nil {
		problems.Add("", "brokers, topic and sasl are for the type %s", SinkKafka)
	}
}

func (s *Sink) checkKafka(problems *Problems) {
	if len(s.Brokers) == 0 || slices.ContainsFunc(s.Brokers, func(address string) bool {
		host, port, _ := net.SplitHostPort(address)
		return host == "" || port == ""
	}) {
		problems.Add("brokers", "must list addresses such as kafka:9092")
	}
	if !topicName.MatchString(s.Topic) {
		problems.Add("topic", "must be up to 249 letters, digits, dots, hyphens and underscores")
	}
	if s.URL != "" || s.Secret != "" {
		problems.Add("", "url and secret are for the type %s", SinkWebhook)
	}
	switch {
	case s.SASL == nil:
	case !slices.Contains([]string{SASLPlain, SASLScram256, SASLScram512}, s.SASL.Mechanism):
		problems.Add("sasl", "its mechanism must be %s, %s or %s", SASLPlain, SASLScram256, SASLScram512)
	case s.SASL.User == "" || s.SASL.Password == "":
		problems.Add("sasl", "needs a user and a password")
	case s.SASL.Mechanism == SASLPlain && s.TLS == nil:
		problems.Add("sasl", "the mechanism %s would send the password unencrypted; add tls: {}", SASLPlain)
	}
}
