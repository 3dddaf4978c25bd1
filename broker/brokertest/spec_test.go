package brokertest

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"

	"icebroker/internal/testenv"
)

func TestAnAnswerThatBreaksTheSpecificationIsNoticed(t *testing.T) {
	t.Setenv(specDirVariable, testenv.SpecDir(t))
	check := func(status int, body string) error {
		return checkAgainstSpec(httptest.NewRequest(http.MethodGet, "/api/catalog/v1/lake/namespaces", nil), &Reply{t: t, Status: status, Body: body})
	}
	assert.NoError(t, check(http.StatusOK, `{"namespaces":[["sales"]]}`))
	assert.Error(t, check(http.StatusOK, `{"namespaces":["sales"]}`))
	assert.Error(t, check(http.StatusCreated, `{"namespaces":[["sales"]]}`))
	assert.Error(t, check(http.StatusNotFound, `{"message":"gone"}`))
}
