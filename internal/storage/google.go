package storage

import (
	"context"
	"net/http"
	"net/url"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"

	"icebroker/internal/settings"
)

const (
	// googleScope is the one that downscoping and impersonation both need.
	googleScope = "https://www.googleapis.com/auth/cloud-platform"
	// googleRenewal is early because a downscoped token expires with its source.
	googleRenewal = 30 * time.Minute
	tokenTimeout  = 15 * time.Second
)

// GoogleTokens returns the server's identity at Google.
func GoogleTokens(storageSettings *settings.Storage, client *http.Client) oauth2.TokenSource {
	bounded := *client
	bounded.Timeout = tokenTimeout
	return oauth2.ReuseTokenSourceWithExpiry(nil, googleIdentity{storageSettings, &bounded}, googleRenewal)
}

// googleIdentity fetches a new token on every call.
type googleIdentity struct {
	settings *settings.Storage
	client   *http.Client
}

func (g googleIdentity) Token() (*oauth2.Token, error) {
	ctx, cancel := context.WithTimeout(context.Background(), tokenTimeout)
	defer cancel()
	source, err := g.source(ctx)
	if err != nil {
		return nil, err
	}
	token, err := source.Token()
	if err != nil || g.settings.ServiceAccount == "" {
		return token, err
	}
	var answer struct {
		AccessToken string
		ExpireTime  time.Time
	}
	err = Post(ctx, g.client,
		"https://iamcredentials.googleapis.com/v1/projects/-/serviceAccounts/"+url.PathEscape(g.settings.ServiceAccount)+":generateAccessToken",
		`{"scope":["`+googleScope+`"]}`, &answer, "Content-Type", "application/json", "Authorization", "Bearer "+token.AccessToken)
	return &oauth2.Token{AccessToken: answer.AccessToken, Expiry: answer.ExpireTime}, err
}

// source takes only a service account's key, since Google's other kinds of key can name files and programs.
func (g googleIdentity) source(ctx context.Context) (oauth2.TokenSource, error) {
	if g.settings.ServiceAccountKey == "" {
		return google.DefaultTokenSource(ctx, googleScope)
	}
	account, err := google.JWTConfigFromJSON([]byte(g.settings.ServiceAccountKey), googleScope)
	if err != nil {
		return nil, err
	}
	return account.TokenSource(context.WithValue(ctx, oauth2.HTTPClient, g.client)), nil
}
