package vending

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/oauth2/google/downscope"

	"icebroker/internal/settings"
	"icebroker/internal/storage"
)

const (
	formEncoded       = "application/x-www-form-urlencoded"
	googleAccessToken = "urn:ietf:params:oauth:token-type:access_token"
)

// newGCS makes the exchange itself, because the downscope package takes neither a deadline nor an endpoint.
func newGCS(storageSettings *settings.Storage) (minter, error) {
	client, err := storage.HTTPClient(storageSettings)
	if err != nil {
		return nil, err
	}
	tokens := storage.GoogleTokens(storageSettings, client)
	address := cmp.Or(storageSettings.Vending.Endpoint, "https://sts.googleapis.com/v1/token")
	return func(ctx context.Context, _ caller, open places) (*mintedCredential, error) {
		boundary, err := accessBoundary(open)
		if err != nil {
			return nil, err
		}
		source, err := tokens.Token()
		if err != nil {
			return nil, err
		}
		form := url.Values{
			"grant_type": {"urn:ietf:params:oauth:grant-type:token-exchange"}, "options": {boundary},
			"subject_token": {source.AccessToken}, "subject_token_type": {googleAccessToken}, "requested_token_type": {googleAccessToken},
		}
		var answer struct {
			Token   string `json:"access_token"`
			Seconds int    `json:"expires_in"`
		}
		asked := time.Now()
		if err := storage.Post(ctx, client, address, form.Encode(), &answer, "Content-Type", formEncoded); err != nil {
			return nil, err
		}
		if answer.Seconds == 0 { // only a service account's token is told its expiry
			return gcsCredential(answer.Token, source.Expiry)
		}
		return gcsCredential(answer.Token, asked.Add(time.Duration(answer.Seconds)*time.Second))
	}, nil
}

func gcsCredential(token string, expires time.Time) (*mintedCredential, error) {
	if token == "" {
		return nil, errNoCredential
	}
	return &mintedCredential{
		expires: expires, config: map[string]string{"gcs.oauth2.token": token, "gcs.oauth2.token-expires-at": millis(expires)},
		authorize: func(request *http.Request) error {
			request.Header.Set("Authorization", "Bearer "+token)
			return nil
		},
	}, nil
}

// celLiteral escapes text between single quotes. A location holds no control character.
var celLiteral = strings.NewReplacer(`\`, `\\`, `'`, `\'`, `"`, `\"`)

// Google's limits on an access boundary.
const (
	maxBoundaryRules   = 10
	maxConditionLength = 2048
)

// accessBoundary has a rule for each bucket and level, and more where a rule's condition would grow too long.
func accessBoundary(open places) (string, error) {
	var rules []downscope.AccessBoundaryRule
	for dirs, write := range open.byLevel() {
		role := "inRole:roles/storage.objectViewer"
		if write {
			role = "inRole:roles/storage.objectUser"
		}
		for bucket, prefixes := range byBucket(dirs) {
			var last *downscope.AvailabilityCondition
			for _, term := range boundaryTerms(bucket, prefixes, write) {
				if last != nil && len(last.Expression)+len(" || ")+len(term) <= maxConditionLength {
					last.Expression += " || " + term
					continue
				}
				if len(rules) == maxBoundaryRules || len(term) > maxConditionLength {
					return "", tooManyPlaces(open.all())
				}
				last = &downscope.AvailabilityCondition{Expression: term}
				rules = append(rules, downscope.AccessBoundaryRule{
					AvailableResource: "//storage.googleapis.com/projects/_/buckets/" + bucket, AvailablePermissions: []string{role}, Condition: last,
				})
			}
		}
	}
	encoded, err := marshal(map[string]any{"accessBoundary": map[string]any{"accessBoundaryRules": rules}})
	return string(encoded), err
}

// boundaryTerms returns conditions, any of which admits a request. A listing's resource is the bucket, so it is known by
// its prefix. In a bucket with a hierarchical namespace, a write also makes the folders that it needs.
func boundaryTerms(bucket string, prefixes []string, write bool) (terms []string) {
	for _, prefix := range prefixes {
		prefix = celLiteral.Replace(prefix)
		terms = append(terms,
			fmt.Sprintf("resource.name.startsWith('projects/_/buckets/%s/objects/%s')", bucket, prefix),
			fmt.Sprintf("api.getAttribute('storage.googleapis.com/objectListPrefix', '').startsWith('%s')", prefix))
		if write {
			terms = append(terms, fmt.Sprintf("resource.name.startsWith('projects/_/buckets/%s/folders/%s')", bucket, prefix))
		}
	}
	return terms
}
