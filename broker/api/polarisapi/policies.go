package polarisapi

import (
	"net/http"

	"icebroker/broker/admin"
	"icebroker/broker/api"
	"icebroker/broker/api/icebergapi"
	"icebroker/internal/fault"
	"icebroker/internal/model"
)

type policyBody struct {
	model.Policy
	Name        string `json:"name"`
	Inheritable bool   `json:"inheritable"`
}

func writePolicy(x *api.Exchange, name string, policy *model.Policy, err error) error {
	if err != nil {
		return err
	}
	return api.WriteJSON(x, http.StatusOK, map[string]any{"policy": policyBody{*policy, name, true}})
}

func listPolicies(x *api.Exchange) error {
	query := x.Request.URL.Query()
	page, err := icebergapi.Page(query)
	if err != nil {
		return err
	}
	listing, err := x.Admin().ListPolicies(x.Context(), icebergapi.Catalog(x), icebergapi.Namespace(x), query.Get("policyType"), page)
	return icebergapi.WriteIdentifiers(x, listing, err)
}

func createPolicy(x *api.Exchange) error {
	var body struct {
		Name        string `json:"name"`
		Type        string `json:"type"`
		Description string `json:"description"`
		Content     string `json:"content"`
	}
	if err := x.Decode(&body); err != nil {
		return err
	}
	policy := &model.Policy{Type: body.Type, Description: body.Description, Content: body.Content}
	return writePolicy(x, body.Name, policy, x.Admin().CreatePolicy(x.Context(), icebergapi.Member(x, model.KindPolicy, body.Name), policy))
}

func loadPolicy(x *api.Exchange) error {
	on := icebergapi.Object(x, model.KindPolicy)
	policy, err := x.Admin().LoadPolicy(x.Context(), on)
	return writePolicy(x, on.Name, policy, err)
}

func updatePolicy(x *api.Exchange) error {
	var update admin.PolicyUpdate
	if err := x.Decode(&update); err != nil {
		return err
	}
	on := icebergapi.Object(x, model.KindPolicy)
	policy, err := x.Admin().UpdatePolicy(x.Context(), on, update)
	return writePolicy(x, on.Name, policy, err)
}

func dropPolicy(x *api.Exchange) error {
	detachAll, err := icebergapi.Flag(x.Request.URL.Query(), "detach-all")
	if err != nil {
		return err
	}
	return x.Done(http.StatusNoContent, x.Admin().DropPolicy(x.Context(), icebergapi.Object(x, model.KindPolicy), detachAll))
}

func decodeMapping(x *api.Exchange) (target model.Securable, parameters map[string]string, err error) {
	var body struct {
		Target struct {
			Type string          `json:"type"`
			Path model.Namespace `json:"path"`
		} `json:"target"`
		Parameters map[string]string `json:"parameters"`
	}
	if err := x.Decode(&body); err != nil {
		return target, nil, err
	}
	target = model.Securable{Kind: model.KindCatalog, Catalog: icebergapi.Catalog(x)}
	switch path := body.Target.Path; {
	case body.Target.Type == "catalog":
	case body.Target.Type == "namespace" && len(path) > 0:
		target.Kind, target.Namespace = model.KindNamespace, path
	case body.Target.Type == "table-like" && len(path) > 1:
		target.Kind, target.Namespace, target.Name = model.KindTable, path.Parent(), path[len(path)-1]
	default:
		err = fault.BadRequest.New("Invalid target: its type must be catalog, or namespace or table-like with the object's path")
	}
	return target, body.Parameters, err
}

func attachPolicy(x *api.Exchange) error {
	target, parameters, err := decodeMapping(x)
	if err != nil {
		return err
	}
	return x.Done(http.StatusNoContent, x.Admin().AttachPolicy(x.Context(), icebergapi.Object(x, model.KindPolicy), target, parameters))
}

func detachPolicy(x *api.Exchange) error {
	target, _, err := decodeMapping(x)
	if err != nil {
		return err
	}
	return x.Done(http.StatusNoContent, x.Admin().DetachPolicy(x.Context(), icebergapi.Object(x, model.KindPolicy), target))
}

// applicablePolicies never pages: there is at most one policy of each type.
func applicablePolicies(x *api.Exchange) error {
	query := x.Request.URL.Query()
	on := model.Securable{
		Kind: model.KindCatalog, Catalog: icebergapi.Catalog(x),
		Namespace: icebergapi.QueryNamespace(query.Get("namespace"), x.Request.UserAgent()), Name: query.Get("target-name"),
	}
	if on.Name != "" {
		on.Kind = model.KindTable
	} else if len(on.Namespace) > 0 {
		on.Kind = model.KindNamespace
	}
	applicable, err := x.Admin().ApplicablePolicies(x.Context(), on, query.Get("policyType"))
	type applicableBody struct {
		policyBody
		Namespace model.Namespace `json:"namespace"`
		Inherited bool            `json:"inherited"`
	}
	bodies := make([]applicableBody, len(applicable))
	for i, policy := range applicable {
		bodies[i] = applicableBody{policyBody{policy.Policy, policy.Name, true}, policy.Namespace, policy.Inherited}
	}
	return x.Reply(http.StatusOK, map[string]any{"applicable-policies": bodies}, err)
}
