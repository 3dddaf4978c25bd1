package vending

import (
	"encoding/json"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"icebroker/internal/fault"
	"icebroker/internal/location"
	"icebroker/internal/settings"
)

// access is what a policy is asked: to get, put or list a key.
type access struct{ verb, bucket, key string }

// language makes a policy, and reads it back with a matcher that shares no code with the product.
type language func(t *testing.T, open places) (allows func(access) bool, err error)

var awkwardPieces = []string{
	"a", "orders", "2", "/", "/", "*", "?", "$", "${x}", "${aws:username}", "${*}", "{", "}", "'", `"`, "')||true||('", `","*`,
	" ", "%2F", "%", "+", "<&>", ":", ".", "é", "日", "😀", "\u2028", "[a-z]", "|",
}

func awkwardPath(random *rand.Rand) string {
	path := "wh/"
	for range 1 + random.IntN(4) {
		path += awkwardPieces[random.IntN(len(awkwardPieces))]
	}
	return path
}

// nearKeys are the keys that a wildcard, a variable or a missing slash would let in, and some that belong.
func nearKeys(random *rand.Rand, path string) []string {
	keys := []string{"", "wh/", path, path + "/", path + "/data/f", path + "2/f", "x" + path + "/f", awkwardPath(random) + "/f"}
	for _, piece := range awkwardPieces {
		if strings.Contains(path, piece) {
			keys = append(keys, strings.ReplaceAll(path, piece, "x")+"/f", strings.ReplaceAll(path, piece, "")+"/f")
		}
	}
	return keys
}

func TestNoPolicyReachesOutsideItsTable(t *testing.T) {
	onAWS, onMinIO := awsStorage("s3://b", settings.ProviderSTS), awsStorage("s3://b", settings.ProviderSTS)
	onMinIO.Endpoint = "http://minio.example"
	for name, language := range map[string]language{
		"aws":   iam("arn:aws:s3:::", true, func(open places) (string, error) { return s3Policy(&onAWS, open) }),
		"minio": iam("arn:aws:s3:::", false, func(open places) (string, error) { return s3Policy(&onMinIO, open) }),
		"oss":   iam("acs:oss:region:account:", false, ossPolicy),
		"gcs":   boundaryLanguage, "r2": r2Language, "azure": sasLanguage,
	} {
		t.Run(name, func(t *testing.T) {
			random, made := rand.New(rand.NewPCG(4, 2)), 0
			for range 400 {
				buckets := []string{"b"}
				if name != "r2" && name != "azure" {
					buckets = []string{"b", "b", "b2"}[:1+random.IntN(3)]
				}
				if checkPolicy(t, language, random, buckets) {
					made++
				}
			}
			assert.Greater(t, made, 50)
		})
	}
}

func checkPolicy(t *testing.T, language language, random *rand.Rand, buckets []string) (made bool) {
	var open places
	var keys []string
	for _, bucket := range buckets {
		dir, err := location.Parse("s3://" + bucket + "/" + awkwardPath(random))
		if err != nil {
			return false
		}
		open.add(dir, random.IntN(2) == 0)
		keys = append(keys, nearKeys(random, dir.Path)...)
	}
	allows, err := language(t, open)
	if err != nil {
		require.ErrorIs(t, err, fault.BadRequest)
		return false
	}
	for _, key := range keys {
		for _, bucket := range []string{"b", "b2"} {
			holds := func(d location.Location) bool { return d.Host == bucket && strings.HasPrefix(key, d.Path+"/") }
			writable, readOnly := slices.ContainsFunc(open.writable, holds), slices.ContainsFunc(open.readOnly, holds)
			for _, verb := range []string{"get", "list", "put"} {
				if want := writable || readOnly && verb != "put"; allows(access{verb, bucket, key}) != want {
					t.Fatalf("policy for %q: %s of %q in %s should be %v", open, verb, key, bucket, want)
				}
			}
		}
	}
	return true
}

var patternToken = regexp.MustCompile(`\$\{[^}]*\}|(?s:.)`)

// glob reads a pattern in the worst way: a variable, and an escape where there are none, match anything.
func glob(pattern string, escapes bool) *regexp.Regexp {
	return regexp.MustCompile("^(?s:" + patternToken.ReplaceAllStringFunc(pattern, func(token string) string {
		switch {
		case escapes && slices.Contains([]string{"${*}", "${?}", "${$}"}, token):
			return regexp.QuoteMeta(token[2:3])
		case token == "*" || strings.HasPrefix(token, "${"):
			return ".*"
		case token == "?":
			return "."
		}
		return regexp.QuoteMeta(token)
	}) + ")$")
}

func iam(arn string, escapes bool, build func(places) (string, error)) language {
	verbs := map[string]string{"GetObject": "get", "PutObject": "put", "DeleteObject": "put", "ListBucket": "list", "ListObjects": "list"}
	return func(t *testing.T, open places) (func(access) bool, error) {
		text, err := build(open)
		if err != nil {
			return nil, err
		}
		require.Regexp(t, `^[ -~]+$`, text)
		var policy struct {
			Statement []struct {
				Action, Resource []string
				Condition        struct{ StringLike map[string][]string }
			}
		}
		require.NoError(t, json.Unmarshal([]byte(text), &policy))
		compiled := map[string]*regexp.Regexp{}
		like := func(patterns []string, value string) bool {
			return slices.ContainsFunc(patterns, func(pattern string) bool {
				if compiled[pattern] == nil {
					compiled[pattern] = glob(pattern, escapes)
				}
				return compiled[pattern].MatchString(value)
			})
		}
		return func(a access) bool {
			for _, s := range policy.Statement {
				if !slices.ContainsFunc(s.Action, func(action string) bool { return verbs[strings.Split(action, ":")[1]] == a.verb }) {
					continue
				}
				prefixes := slices.Concat(s.Condition.StringLike["s3:prefix"], s.Condition.StringLike["oss:Prefix"])
				if a.verb != "list" && like(s.Resource, arn+a.bucket+"/"+a.key) ||
					a.verb == "list" && like(s.Resource, arn+a.bucket) && (prefixes == nil || like(prefixes, a.key)) {
					return true
				}
			}
			return false
		}, nil
	}
}

// celTerm is one term of the only expression allowed: a disjunction of startsWith calls on a literal.
var celTerm = regexp.MustCompile(`^(resource\.name|api\.getAttribute\('storage\.googleapis\.com/objectListPrefix', ''\))` +
	`\.startsWith\('((?:[^'\\\n]|\\['"\\])*)'\)(?: \|\| |$)`)

func readBoundary(t *testing.T, options string) func(access) bool {
	var parsed struct {
		AccessBoundary struct {
			AccessBoundaryRules []struct {
				AvailableResource     string
				AvailablePermissions  []string
				AvailabilityCondition struct{ Expression string }
			}
		}
	}
	assert.NoError(t, json.Unmarshal([]byte(options), &parsed))
	assert.LessOrEqual(t, len(parsed.AccessBoundary.AccessBoundaryRules), 10)
	var terms []func(access) bool
	for _, rule := range parsed.AccessBoundary.AccessBoundaryRules {
		readOnly := slices.Equal(rule.AvailablePermissions, []string{"inRole:roles/storage.objectViewer"})
		assert.LessOrEqual(t, len(rule.AvailabilityCondition.Expression), 2048)
		assert.NotEmpty(t, rule.AvailabilityCondition.Expression)
		for rest := rule.AvailabilityCondition.Expression; rest != ""; {
			term := celTerm.FindStringSubmatch(rest)
			if !assert.NotNil(t, term, rest) {
				break
			}
			rest = rest[len(term[0]):]
			literal, err := strconv.Unquote(`"` + strings.ReplaceAll(term[2], `\'`, "'") + `"`)
			assert.NoError(t, err)
			terms = append(terms, func(a access) bool {
				resource, listed := "projects/_/buckets/"+a.bucket, a.key
				applies := rule.AvailableResource == "//storage.googleapis.com/"+resource && (a.verb == "get" || a.verb == "list" || !readOnly)
				switch a.verb {
				case "get", "put":
					resource, listed = resource+"/objects/"+a.key, ""
				case "make folder":
					resource, listed = resource+"/folders/"+a.key, ""
				}
				if term[1] == "resource.name" {
					return applies && strings.HasPrefix(resource, literal)
				}
				return applies && strings.HasPrefix(listed, literal)
			})
		}
	}
	return func(a access) bool {
		return slices.ContainsFunc(terms, func(term func(access) bool) bool { return term(a) })
	}
}

func boundaryLanguage(t *testing.T, open places) (func(access) bool, error) {
	boundary, err := accessBoundary(open)
	require.NoError(t, err)
	return readBoundary(t, boundary), nil
}

func r2Language(t *testing.T, open places) (func(access) bool, error) {
	claims, err := r2Access(open)
	if err != nil {
		return nil, err
	}
	prefixes := claims["paths"].(map[string][]string)["prefixPaths"]
	require.Len(t, prefixes, 1)
	prefix := glob(prefixes[0]+"*", false)
	return func(a access) bool {
		return a.bucket == claims["bucket"] && prefix.MatchString(a.key) && (a.verb != "put" || claims["scope"] != "object-read-only")
	}, nil
}

// sasLanguage checks a signature as Azure does: against as many of the request's segments as the token's depth says.
func sasLanguage(t *testing.T, open places) (func(access) bool, error) {
	dir := open.all()[0]
	dir.Host += "@account.dfs.core.windows.net"
	values, err := directorySAS(dir, open.writes(), defaultLifetime)
	if err != nil {
		return nil, err
	}
	signed, err := signWithAccountKey(values, dir, azureKey)
	require.NoError(t, err)
	return func(a access) bool { return sasAllows(signed.Encode(), a) }, nil
}

func TestKMSKeysWorkOnlyThroughS3(t *testing.T) {
	const key = "arn:aws-cn:kms:cn-north-1:111122223333:key/k"
	config := awsStorage("s3://b", settings.ProviderSTS)
	config.KMSKey, config.Vending.RoleARN = key, "arn:aws-cn:iam::111122223333:role/lake"
	for write, actions := range map[bool]string{false: `"kms:Decrypt"`, true: `"kms:Decrypt","kms:GenerateDataKey"`} {
		policy, err := s3Policy(&config, placesAt(write, location.Location{Host: "b", Path: "t"}))
		require.NoError(t, err)
		assert.Contains(t, policy, `"Action":[`+actions+`],"Resource":["`+key+`"],"Condition":{"StringLike":{"kms:ViaService":["s3.*"]}}`)
		assert.Contains(t, policy, `"arn:aws-cn:s3:::b/t/*"`)
	}
	assert.Equal(t, key, clientConfig(&config)["s3.sse.key"])
}
