package icebergapi

import (
	"net/http"

	"github.com/go-json-experiment/json/jsontext"

	"icebroker/broker"
	"icebroker/broker/api"
	"icebroker/internal/fault"
	"icebroker/internal/metadata"
	"icebroker/internal/model"
)

// commit acts on the table in the path, whatever identifier the body has.
func (o objects) commit(x *api.Exchange) error {
	body, err := x.Body()
	if err != nil {
		return err
	}
	commit, err := metadata.ParseCommit(body)
	if err != nil {
		return err
	}
	loaded, err := x.Session.Commit(x.Context(), Object(x, o.kind), commit)
	return writeLoaded(x, loaded, err)
}

func commitTransaction(x *api.Exchange) error {
	var body struct {
		Changes []jsontext.Value `json:"table-changes"`
	}
	if err := x.Decode(&body); err != nil {
		return err
	}
	commits := make([]broker.TableCommit, len(body.Changes))
	for i, change := range body.Changes {
		commit, err := metadata.ParseCommit(change)
		if err != nil {
			return err
		}
		if commit.Name == "" {
			return fault.BadRequest.New("Invalid table changes: table identifier is required")
		}
		table := model.Securable{Kind: model.KindTable, Catalog: Catalog(x), Namespace: commit.Namespace, Name: commit.Name}
		commits[i] = broker.TableCommit{Table: table, Commit: commit}
	}
	return x.Done(http.StatusNoContent, x.Session.CommitAll(x.Context(), commits))
}
