package conf

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v4"
)

// sample passes for a secret key, an account id and base64 alike.
const sample = "0123456789abcdef0123456789abcdef"

// exampleLoader returns a function that loads an example, with a stand-in for each variable and file that it names.
func exampleLoader(t *testing.T) func(text string) (*File, error) {
	dir := t.TempDir()
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	certificate, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, public, private)
	require.NoError(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	require.NoError(t, err)
	write(t, dir, "secret.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}))+
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	write(t, dir, "secret.json", `{"type": "service_account"}`)
	write(t, dir, "secret", sample)
	return func(text string) (*File, error) {
		text = regexp.MustCompile(`\$\{file:[^}]*?(\.pem|\.json)?\}`).ReplaceAllString(text, "$${file:secret$1}")
		for _, variable := range regexp.MustCompile(`\$\{([A-Z0-9_]+)\}`).FindAllStringSubmatch(text, -1) {
			t.Setenv(variable[1], sample)
		}
		return Load(write(t, dir, "example.yaml", text))
	}
}

func examples(t *testing.T) map[string]string {
	paths, err := filepath.Glob("examples/*.yaml")
	require.NoError(t, err)
	texts := map[string]string{}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		texts[path] = string(text)
	}
	return texts
}

// keysOf marks the keys of every struct that a value's type can hold: true if the value sets it anywhere.
func keysOf(value reflect.Value, used map[string]bool) {
	switch value.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map:
		keysOf(reflect.Zero(value.Type().Elem()), used)
		if value.Kind() == reflect.Pointer {
			keysOf(value.Elem(), used)
			return
		}
		for _, element := range value.Seq2() {
			keysOf(element, used)
		}
	case reflect.Struct:
		for field, inner := range value.Fields() {
			if tag := field.Tag.Get("json"); !field.Anonymous && tag != "-" {
				key := value.Type().String() + " " + tag
				used[key] = used[key] || !inner.IsZero()
			}
			keysOf(inner, used)
		}
	default:
	}
}

func TestExamplesUseEveryKey(t *testing.T) {
	load, used := exampleLoader(t), map[string]bool{}
	for path, text := range examples(t) {
		file, err := load(text)
		require.NoError(t, err, path)
		requireRoundTrip(t, t.TempDir(), &file.Realm)
		keysOf(reflect.ValueOf(file), used)
	}
	unused := slices.DeleteFunc(sortedKeys(used), func(key string) bool { return used[key] })
	assert.Empty(t, unused, "add these keys to a file in conf/examples")
}

func TestSchemaFitsTheExamples(t *testing.T) {
	text, err := Schema()
	require.NoError(t, err)
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	require.NoError(t, err)
	compiler := jsonschema.NewCompiler()
	require.NoError(t, compiler.AddResource("schema.json", document))
	compiled, err := compiler.Compile("schema.json")
	require.NoError(t, err)
	validate := func(text string) error {
		var value any
		require.NoError(t, yaml.Unmarshal([]byte(text), &value))
		encoded, err := json.Marshal(value)
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal(encoded, &value))
		return compiled.Validate(value)
	}
	for path, text := range examples(t) {
		assert.NoError(t, validate(text), path)
	}
	for from, to := range map[string]string{"warehouse": "warehose", "TABLE_READ_DATA": "TABLE_READ", "true": "[]"} {
		assert.Error(t, validate(strings.Replace(clean, from, to, 1)), to)
	}
}

func TestExamplesInTheManualLoad(t *testing.T) {
	var (
		block        = regexp.MustCompile("(?ms)^```ya?ml\n(.*?)^```")
		foreign      = regexp.MustCompile(`(?m)^(apiVersion|services):`)
		ofOneCatalog = regexp.MustCompile(`(?m)^(connection|storage|roles):`)
		// A guide's file may need the others beside it. cmd/icebroker/guidetest gives them all to the real program.
		savedByGuide = regexp.MustCompile(`^# [\w-]+\.yaml\n`)
	)
	pages, err := filepath.Glob("../*.md")
	require.NoError(t, err)
	require.NoError(t, filepath.WalkDir("../docs", func(path string, _ fs.DirEntry, err error) error {
		if filepath.Ext(path) == ".md" {
			pages = append(pages, path)
		}
		return err
	}))
	load, loaded := exampleLoader(t), 0
	for _, page := range pages {
		text, err := os.ReadFile(page)
		require.NoError(t, err)
		for _, match := range block.FindAllStringSubmatch(string(text), -1) {
			example := match[1]
			inGuide := strings.Contains(page, "/guides/") || strings.HasSuffix(page, "/quickstart.md")
			if foreign.MatchString(example) || inGuide && savedByGuide.MatchString(example) {
				continue
			}
			if ofOneCatalog.MatchString(example) {
				example = "catalogs:\n  example:\n    " + strings.ReplaceAll(example, "\n", "\n    ")
			}
			_, err := load(example)
			assert.NoError(t, err, "%s:\n%s", page, example)
			loaded++
		}
	}
	assert.Greater(t, loaded, 10)
}
