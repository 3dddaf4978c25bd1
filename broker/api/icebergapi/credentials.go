package icebergapi

import (
	"net/http"
	"strings"

	"icebroker/broker"
	"icebroker/broker/api"
	"icebroker/internal/model"
	"icebroker/policy/vending"
)

func (a *API) delegation(x *api.Exchange) broker.Delegation {
	// DuckDB uses a lone credential only in the table's location, whatever its prefix.
	access := broker.Delegation{EachDirectory: strings.HasPrefix(strings.ToLower(x.Request.UserAgent()), "duckdb")}
	for _, value := range x.Request.Header["X-Iceberg-Access-Delegation"] {
		for mechanism := range strings.SplitSeq(value, ",") {
			// Older clients write vended_credentials.
			switch strings.ReplaceAll(strings.ToLower(strings.TrimSpace(mechanism)), "_", "-") {
			case "vended-credentials":
				access.Credentials = true
			case "remote-signing":
				access.Signing = true
			}
		}
	}
	if access.Credentials || access.Signing {
		access.BaseURI = a.baseURI(x.Request)
	}
	return access
}

func (a *API) baseURI(r *http.Request) string { return api.Origin(a.PublicURL, r) + Base }

func (a *API) loadCredentials(x *api.Exchange) error {
	grant, err := x.Session.Credentials(x.Context(), Object(x, model.KindTable), a.baseURI(x.Request))
	var credentials []vending.Credential
	if grant != nil {
		credentials = grant.Credentials
	}
	x.Header()["Cache-Control"] = private
	return x.Reply(http.StatusOK, map[string]any{"storage-credentials": credentials}, err)
}

// private keeps an answer out of shared caches.
var private = []string{"private"}

func sign(x *api.Exchange) error {
	var request vending.SignRequest
	if err := x.Decode(&request); err != nil {
		return err
	}
	signed, err := x.Session.Sign(x.Context(), Object(x, model.KindTable), request)
	return writeSigned(x, signed, err)
}

func signByLocation(x *api.Exchange) error {
	var request vending.SignRequest
	if err := x.Decode(&request); err != nil {
		return err
	}
	signed, err := x.Session.SignByLocation(x.Context(), request)
	return writeSigned(x, signed, err)
}

// writeSigned marks only a read's signature as cacheable. Java caches one for half a minute, by method and URI alone.
func writeSigned(x *api.Exchange, signed *vending.SignResponse, err error) error {
	if x.Header().Set("Cache-Control", "no-cache"); err == nil && !signed.Write {
		x.Header()["Cache-Control"] = private
	}
	return x.Reply(http.StatusOK, signed, err)
}
