package vending

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha1"
	"encoding/base64"
	"maps"
	"net/url"
	"strconv"
	"strings"
	"time"

	"icebroker/internal/settings"
	"icebroker/internal/storage"
)

func newOSS(storageSettings *settings.Storage) (minter, error) {
	client, err := storage.HTTPClient(storageSettings)
	address := cmp.Or(storageSettings.Vending.Endpoint, "https://sts."+storageSettings.Region+".aliyuncs.com")
	return func(ctx context.Context, who caller, open places) (*mintedCredential, error) {
		policy, err := ossPolicy(open)
		if err != nil {
			return nil, err
		}
		form := url.Values{
			"RoleArn": {storageSettings.Vending.RoleARN}, "RoleSessionName": {sessionName(who.principal)}, "Policy": {policy},
			"DurationSeconds": {strconv.Itoa(int(lifetime(storageSettings).Seconds()))},
		}
		if storageSettings.Vending.ExternalID != "" {
			form.Set("ExternalId", storageSettings.Vending.ExternalID)
		}
		var answer struct {
			Credentials struct {
				AccessKeyID, AccessKeySecret, SecurityToken string
				Expiration                                  time.Time
			}
		}
		err = storage.Post(ctx, client, address+"?"+ossAssumeRole(storageSettings, form), form.Encode(), &answer, "Content-Type", formEncoded)
		if err != nil {
			return nil, err
		}
		got := answer.Credentials
		minted, err := s3Credential(got.AccessKeyID, got.AccessKeySecret, got.SecurityToken, got.Expiration)
		if err == nil { // Java's OSS client has keys of its own
			minted.config["client.access-key-id"], minted.config["client.access-key-secret"] = got.AccessKeyID, got.AccessKeySecret
			minted.config["client.security-token"] = got.SecurityToken
		}
		return minted, err
	}, err
}

// ossAssumeRole returns the call's query, with Alibaba's RPC signature over it and the form.
func ossAssumeRole(storageSettings *settings.Storage, form url.Values) string {
	query := url.Values{
		"Action": {"AssumeRole"}, "Version": {"2015-04-01"}, "Format": {"JSON"},
		"AccessKeyId": {storageSettings.AccessKeyID}, "SignatureMethod": {"HMAC-SHA1"}, "SignatureVersion": {"1.0"},
		"SignatureNonce": {rand.Text()}, "Timestamp": {time.Now().UTC().Format(time.RFC3339)},
	}
	all := maps.Clone(query)
	maps.Copy(all, form)
	mac := hmac.New(sha1.New, []byte(storageSettings.SecretAccessKey+"&"))
	mac.Write([]byte("POST&%2F&" + url.QueryEscape(strings.ReplaceAll(all.Encode(), "+", "%20"))))
	query.Set("Signature", base64.StdEncoding.EncodeToString(mac.Sum(nil)))
	return query.Encode()
}

func ossPolicy(open places) (string, error) {
	dirs := open.all()
	if err := refuseWildcards(dirs); err != nil {
		return "", err
	}
	const arn = "acs:oss:*:*:"
	var statements []statement
	for dirs, write := range open.byLevel() {
		files := allow(nil, "oss:GetObject")
		if write {
			files.Action = append(files.Action, "oss:PutObject", "oss:DeleteObject", "oss:AbortMultipartUpload", "oss:ListParts")
		}
		for _, dir := range dirs {
			files.Resource = append(files.Resource, arn+dir.Host+"/"+storage.KeyPrefix(dir)+"*")
		}
		statements = append(statements, files)
	}
	for bucket, prefixes := range byBucket(dirs) {
		for i := range prefixes {
			prefixes[i] += "*"
		}
		statements = append(statements, allow([]string{arn + bucket}, "oss:ListObjects").whenLike("oss:Prefix", prefixes))
	}
	return encodePolicy("1", statements, dirs)
}
