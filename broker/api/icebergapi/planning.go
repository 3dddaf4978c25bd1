package icebergapi

import (
	"net/http"
	"slices"
	"strings"

	"icebroker/broker/api"
	"icebroker/broker/planning"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/internal/scan"
)

func (a *API) planningClient(x *api.Exchange) planning.Client {
	return planning.Client{
		Session: x.Session, Access: a.delegation(x), IsPyIceberg: strings.HasPrefix(x.Request.UserAgent(), "PyIceberg"),
		Send: func(answer planning.Answer) error {
			x.Header()["Cache-Control"] = private
			size := 0
			for _, part := range answer.Tasks {
				size += len(part)
			}
			if wantsGzip(x.Request, size) {
				writeGzip(x, deflate(answer.Tasks...), answer.Rest)
			} else {
				api.WriteParts(x, http.StatusOK, append(answer.Tasks, answer.Rest)...)
			}
			return nil
		},
	}
}

func (a *API) planScan(x *api.Exchange) error {
	var request scan.Request
	// The specification makes the body optional.
	body, err := x.Body()
	if err == nil && len(body) == 0 {
		body = []byte("{}")
	} else if err == nil {
		err = x.Decode(&request)
	}
	if err != nil {
		return err
	}
	return a.Planner.Plan(x.Context(), a.planningClient(x), Object(x, model.KindTable), request, body)
}

func (a *API) fetchPlan(x *api.Exchange) error {
	return a.Planner.FetchResult(x.Context(), a.planningClient(x), Object(x, model.KindTable), x.Request.PathValue("plan"))
}

func (a *API) cancelPlan(x *api.Exchange) error {
	return x.Done(http.StatusNoContent, a.Planner.Cancel(x.Context(), x.Session, Object(x, model.KindTable), x.Request.PathValue("plan")))
}

func (a *API) fetchTasks(x *api.Exchange) error {
	var request struct {
		Task string `json:"plan-task"`
	}
	if err := x.Decode(&request); err != nil {
		return err
	}
	if request.Task == "" {
		return fault.BadRequest.New("The request needs a plan-task")
	}
	return a.Planner.FetchTasks(x.Context(), a.planningClient(x), Object(x, model.KindTable), request.Task)
}

func listFunctions(x *api.Exchange) error {
	page, err := Page(x.Request.URL.Query())
	if err != nil {
		return err
	}
	listing, err := planning.ListFunctions(x.Context(), x.Session, model.NamespaceNamed(Catalog(x), Namespace(x)), page)
	if err != nil {
		return err
	}
	identifiers := make([][]string, len(listing.Names))
	for i, name := range listing.Names {
		identifiers[i] = append(slices.Clip(Namespace(x)), name)
	}
	return writeListing(x, "identifiers", identifiers, listing.Next)
}

func loadFunction(x *api.Exchange) error {
	body, err := planning.LoadFunction(x.Context(), x.Session, model.NamespaceNamed(Catalog(x), Namespace(x)), x.Request.PathValue("function"))
	if err == nil {
		api.WriteParts(x, http.StatusOK, body)
	}
	return err
}
