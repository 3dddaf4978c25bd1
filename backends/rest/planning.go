package rest

import (
	"context"

	"github.com/go-json-experiment/json/jsontext"

	"icebroker/backends"
	"icebroker/internal/model"
)

// forwardedAbsences are the 404s that pass as the upstream words them.
var forwardedAbsences = []string{backends.NoSuchPlan.Type, backends.NoSuchPlanTask.Type, backends.NoSuchFunction.Type}

// Forward implements backends.Forwarder.
func (b *backend) Forward(ctx context.Context, call backends.Call) ([]byte, error) {
	op := &operation{endpoint: call.Endpoint, id: call.Ident, missingKind: model.KindTable, planID: call.PlanID}
	if backends.FunctionEndpoints.Has(call.Endpoint) {
		op.missingKind, op.query = model.KindNamespace, (&cursor{Token: call.Page.Token, Size: call.Page.Size}).query()
	}
	if call.Body != nil {
		op.body = call.Body
	}
	reply, _, err := b.send(ctx, op)
	if err != nil || call.Endpoint == backends.EndpointCancelPlan {
		return nil, err
	}
	// An empty object passes elsewhere. Here it would be a plan without files.
	var members map[string]jsontext.Value
	err = decodeAnswer(call.Endpoint, reply.body, &members)
	if err != nil || len(members) == 0 && call.Endpoint != backends.EndpointListFunctions {
		return nil, b.malformed(err, false)
	}
	return reply.body, nil
}
