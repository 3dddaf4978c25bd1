package cli

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"icebroker/broker/admin/reconcile"
	"icebroker/broker/api/managementapi"
	"icebroker/conf"
	"icebroker/internal/location"
	"icebroker/internal/model"
	"icebroker/internal/settings"
)

const polarisHeader = `# Each of Polaris's catalogs is fronted under its own name, with the grants that it has there.
# NAME_native is an empty catalog with the same storage and roles, for: icebroker move NAME NAME_native
# The broker reaches storage itself, with the keys under storage or else the cloud identity of its machine.
# That identity must be allowed to assume each role-arn.
`

// polarisFile is the configuration that stands in for a Polaris.
type polarisFile struct {
	path, secretsFolder string
	realm               *conf.Realm
	// twins names, for each catalog whose tables can move, the native one that takes them.
	twins map[string]string
	// secrets holds the content of each file in secretsFolder.
	secrets map[string]string
	// keysFromEnvironment holds the catalogs that get their S3 secret from there.
	keysFromEnvironment map[string]bool
}

// newPolarisFile adds to imported.Skipped what a file cannot say.
func newPolarisFile(path string, imported *managementapi.Imported, connection settings.Connection) *polarisFile {
	f := &polarisFile{
		path: path, secretsFolder: strings.TrimSuffix(path, filepath.Ext(path)) + "-secrets",
		twins: map[string]string{}, secrets: map[string]string{".gitignore": "*"}, keysFromEnvironment: map[string]bool{},
	}
	skip := func(format string, args ...any) {
		imported.Skipped = append(imported.Skipped, fmt.Sprintf(format, args...))
	}
	for grant := range imported.Grants {
		if strings.Contains(grant.Namespace+grant.Name, "*") {
			skip("the grant of %s: a file cannot name it, so make it through the API", grant)
			delete(imported.Grants, grant)
		}
	}
	for name, catalog := range imported.Catalogs {
		if imported.External[name] && catalog.Storage != nil && forbidsVending(catalog.Properties) {
			catalog.Storage.Vending = nil
		}
		if s := catalog.Storage; s != nil && s.Vending != nil && s.Cloud() == location.Azure && s.Notes["hierarchical"] == "" {
			skip("the container-wide credentials of catalog %s: the broker vends only if the account has a hierarchical namespace", name)
		}
		for key, value := range catalog.Properties {
			alone := model.Catalog{Entity: model.Entity{Name: name, Properties: map[string]string{key: value}}}
			if model.IsSecretProperty(key) || alone.CheckProperties(nil) != nil {
				skip("the property %s of catalog %s: it would have no effect", key, name)
				delete(catalog.Properties, key)
			}
		}
		f.front(catalog, connection)
		if !imported.External[name] {
			for f.twins[name] = name + "_native"; imported.Catalogs[f.twins[name]] != nil; {
				f.twins[name] += "_"
			}
		}
	}
	f.realm = reconcile.Export(imported.Directory, "")
	f.realm.Owner = ""
	for name, principal := range f.realm.Principals {
		principal.Secret = settings.Secret(rand.Text())
		if f.realm.Principals[name] = principal; strings.Contains(name, ":") || model.CheckName(name) != nil {
			skip("principal %q: its name cannot be a client id", name)
			delete(f.realm.Principals, name)
		}
	}
	slices.Sort(imported.Skipped)
	return f
}

// forbidsVending reports whether Polaris vends no credentials for an external catalog with these properties.
func forbidsVending(properties map[string]string) bool {
	const external, federated = "enable.credential.vending", "allow-federated-catalogs-credential-vending"
	isOff := func(value string) bool { return value != "" && !strings.EqualFold(value, "true") }
	return isOff(cmp.Or(properties["polaris.config."+external], properties[external])) || isOff(properties["polaris.config."+federated])
}

func (f *polarisFile) front(catalog *model.Catalog, connection settings.Connection) {
	connection.RemoteCatalog, catalog.Connection = catalog.Name, &connection
	// Polaris allows no purge unless it is told to, and the broker does.
	if catalog.Properties[model.PurgeProperty] == "" && catalog.Properties["drop-with-purge.enabled"] == "" {
		catalog.Properties = maps.Collect(maps.All(catalog.Properties))
		catalog.Properties[model.PurgeProperty] = "false"
	}
	storage := catalog.Storage
	if storage == nil {
		return
	}
	storage.Notes, storage.Vending = nil, cmp.Or(storage.Vending, &settings.Vending{Provider: settings.ProviderNone})
	if key := os.Getenv(s3KeyVariable); key != "" && storage.Cloud() == location.S3 {
		storage.AccessKeyID, storage.SecretAccessKey, f.keysFromEnvironment[catalog.Name] = key, settings.Masked, true
	}
}

// reference says where the secret at a path comes from, and notes those that get a file.
func (f *polarisFile) reference(path []string) string {
	inFile := func(name string, secret settings.Secret) string {
		f.secrets[name] = string(secret)
		return "${file:" + filepath.Base(f.secretsFolder) + "/" + name + "}"
	}
	section, name, key := path[0], path[1], path[len(path)-1]
	switch catalog := f.realm.Catalogs[name]; {
	case section == "principals":
		return inFile(url.QueryEscape(name), f.realm.Principals[name].Secret)
	case path[2] == "storage" && f.keysFromEnvironment[name]:
		return "${" + s3SecretVariable + "}"
	case path[2] == "storage":
		return inFile("s3@"+url.QueryEscape(name), catalog.Storage.SecretAccessKey) // no principal's file has an @
	case path[3] == "headers":
		return strings.ReplaceAll(string(catalog.Connection.Headers[key]), "${", "$${")
	}
	return "${" + secretVariables[key] + "}"
}

func (f *polarisFile) write() error {
	text, err := conf.Marshal(f.realm, f.reference)
	if err == nil {
		text, err = f.withTwins(text)
	}
	if err != nil {
		return err
	}
	if err := os.Mkdir(f.secretsFolder, 0o700); err != nil {
		return fmt.Errorf("%w; choose another file with --output", err)
	}
	for name, secret := range f.secrets {
		err = errors.Join(err, writeNew(filepath.Join(f.secretsFolder, name), secret+"\n", 0o600))
	}
	if err == nil {
		err = writeNew(f.path, polarisHeader+string(text), 0o644)
	}
	if err != nil {
		return errors.Join(err, os.RemoveAll(f.secretsFolder))
	}
	return nil
}

// withTwins gives each twin its settings and roles by aliases, so that a grant which is removed from the file goes from both.
// The twin holds the text, because it is the one that stays.
func (f *polarisFile) withTwins(text []byte) ([]byte, error) {
	var document yaml.Node
	if err := yaml.Unmarshal(text, &document); err != nil {
		return nil, err
	}
	sections := document.Content[0].Content
	catalogs := sections[1+slices.IndexFunc(sections, func(key *yaml.Node) bool { return key.Value == "catalogs" })]
	var entries []*yaml.Node
	for entry := range slices.Chunk(catalogs.Content, 2) {
		if twinName := f.twins[entry[0].Value]; twinName != "" {
			twin, anchor := &yaml.Node{Kind: yaml.MappingNode}, "catalog"+strconv.Itoa(len(entries)/2)
			own := []*yaml.Node{{Kind: yaml.ScalarNode, Value: "<<"}, {Kind: yaml.AliasNode, Value: anchor, Alias: twin}}
			for setting := range slices.Chunk(entry[1].Content, 2) {
				if setting[0].Value == "connection" {
					own = append(own, setting...)
				} else {
					twin.Content = append(twin.Content, setting...)
				}
			}
			twin.Anchor, entry[1].Content = anchor, own
			entries = append(entries, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: twinName}, twin)
		}
		entries = append(entries, entry...)
	}
	catalogs.Content = entries
	var written bytes.Buffer
	encoder := yaml.NewEncoder(&written)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(&document), encoder.Close())
	return written.Bytes(), err
}
