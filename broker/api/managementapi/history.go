package managementapi

import (
	"cmp"
	"net/url"
	"strconv"
	"time"

	"icebroker/broker/history"
	"icebroker/internal/fault"
)

func timeParameter(values url.Values, name string, into *time.Time) error {
	return parameter(values, name, "a time such as 2026-01-31T12:00:00Z", into, func(text string) (time.Time, error) { return time.Parse(time.RFC3339, text) })
}

func searchHistory(r request) (any, error) {
	values := r.Request.URL.Query()
	query := history.Query{
		Object: values["path"], Principal: values.Get("principal"), Operation: values.Get("operation"), Outcome: values.Get("outcome"),
		After: values.Get("after"),
	}
	if err := cmp.Or(
		parameter(values, "limit", "a whole number", &query.Limit, strconv.Atoi),
		timeParameter(values, "since", &query.Since), timeParameter(values, "until", &query.Until),
	); err != nil {
		return nil, refuseAccessQuery(r, err)
	}
	return r.Admin().SearchHistory(r.Context(), query)
}

func findUnused(r request) (any, error) {
	values := r.Request.URL.Query()
	var since time.Time
	err := timeParameter(values, "since", &since)
	if err == nil && since.IsZero() {
		err = fault.BadRequest.New("since is required")
	}
	if err != nil {
		return nil, refuseAccessQuery(r, err)
	}
	return r.Admin().FindUnused(r.Context(), values["path"], since)
}
