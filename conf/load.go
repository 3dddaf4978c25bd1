package conf

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"icebroker/internal/model"
	"icebroker/internal/settings"
)

// Limits on a configuration.
const (
	// MaxSize bounds the bytes of all files together.
	MaxSize = 8 << 20
	// maxExpandedSize bounds them once aliases and references are written out.
	maxExpandedSize   = 32 << 20
	maxSecretFileSize = 1 << 20
	maxMergeDepth     = 16
)

// noSettings refuses an empty file or folder. One that is caught while it is written must not revoke all that it declares.
const noSettings = "there are no settings here; to declare nothing, write `catalogs: {}`"

// Load reads files, and the .yaml and .yml files in folders, as one configuration. Its error is Mistakes.
func Load(paths ...string) (*File, error) {
	return newDecoder(everything, readAll).load(paths)
}

func everything([]string) bool { return true }

// Validate is Load for a machine that has none of the secrets, and perhaps not the server's other variables and files.
// It returns the settings that it could not check for want of the latter.
func Validate(paths ...string) (unchecked Mistakes, _ error) {
	d := newDecoder(everything, readWhatIsHere)
	file, err := d.load(paths)
	if err != nil {
		return nil, err
	}
	// Load leaves these to the server, which says more about a missing key.
	for key, secret := range map[string]settings.Secret{"root-secret": file.Server.RootSecret, "secret-key": file.Server.SecretKey} {
		if file.Server.Store != "" && secret == "" {
			at := d.positions[pathKey([]string{"server", "store"})]
			d.fail(at, []string{"server", key}, "it must be set when store is, so that every replica has the same one")
		}
	}
	if d.mistakes.sort(); len(d.mistakes) > 0 {
		return nil, d.mistakes
	}
	return d.unchecked, nil
}

// LoadStore reads only the settings that say where the store is.
func LoadStore(paths ...string) (*File, error) {
	return newDecoder(func(path []string) bool {
		return path[0] == "server" && (len(path) == 1 || path[1] == "store" || path[1] == "data-dir")
	}, readAll).load(paths)
}

// LoadRealm reads what the files declare for one realm: its entry in realms or, in files without other realms, the top
// level. The variables that the rest refers to need not be set.
func LoadRealm(name string, paths ...string) (*Realm, error) { return loadRealm(name, paths, readAll) }

// LoadRealmWithoutSecrets is LoadRealm with settings.Masked for each secret, whose variables and files need not exist.
func LoadRealmWithoutSecrets(name string, paths ...string) (*Realm, error) {
	realm, err := loadRealm(name, paths, readNoSecrets)
	if err != nil {
		return nil, err
	}
	return realm.Masked(), nil
}

func loadRealm(name string, paths []string, reading reading) (*Realm, error) {
	named := name != "" && name != model.DefaultRealm
	inRealms := func(path []string) bool {
		return path[0] == "owner" || path[0] == "realms" && (len(path) < 3 || path[1] == name && path[2] != "root-secret")
	}
	if named {
		file, err := newDecoder(inRealms, reading).load(paths)
		if err != nil {
			return nil, err
		}
		if realm, found := file.Realms[name]; found {
			return &realm.Realm, nil
		}
		if len(file.Realms) > 0 {
			return nil, Mistakes{{File: paths[0], Key: "realms", Message: fmt.Sprintf("there is no realm %q; %s", name, suggest(name, sortedKeys(file.Realms)))}}
		}
	}
	file, err := newDecoder(func(path []string) bool { return path[0] != "server" && path[0] != "realms" }, reading).load(paths)
	if err != nil {
		return nil, err
	}
	return &file.Realm, nil
}

func (d *decoder) load(paths []string) (*File, error) {
	file := &File{}
	room := MaxSize
	d.paths = slices.Clone(paths)
	for _, path := range ExpandFolders(paths) {
		text, err := readAtMost(path, room)
		if errors.Is(err, errTooLarge) {
			err = fmt.Errorf("a configuration may have at most %d MiB", MaxSize>>20)
		}
		if err != nil {
			d.failFile(position{file: path}, err.Error())
			continue
		}
		room -= len(text)
		keys, mistakes := d.keys, len(d.mistakes)
		d.parse(path, text, file)
		if d.keys == keys && len(d.mistakes) == mistakes {
			d.failFile(position{file: path}, noSettings)
		}
	}
	return d.finish(file, strings.Join(paths, ", "))
}

// ExpandFolders replaces each folder among some paths with the .yaml and .yml files in it, and sorts the result.
func ExpandFolders(paths []string) []string {
	var files []string
	for _, path := range paths {
		entries, err := os.ReadDir(path)
		if err != nil {
			files = append(files, filepath.Clean(path))
		}
		for _, entry := range entries {
			extension := strings.ToLower(filepath.Ext(entry.Name()))
			if !entry.IsDir() && entry.Name()[0] != '.' && (extension == ".yaml" || extension == ".yml") {
				files = append(files, filepath.Join(path, entry.Name()))
			}
		}
	}
	slices.Sort(files)
	return slices.Compact(files)
}

var errTooLarge = errors.New("it is too large")

// readAtMost returns errors that do not repeat the path.
func readAtMost(path string, limit int) ([]byte, error) {
	var text []byte
	file, err := os.Open(path)
	if err == nil {
		defer file.Close()
		text, err = io.ReadAll(io.LimitReader(file, int64(limit)+1))
	}
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, pathError.Err
	}
	if len(text) > limit {
		return nil, errTooLarge
	}
	return text, err
}

// parse adds each document of one file.
func (d *decoder) parse(name string, text []byte, file *File) {
	d.file = name
	documents := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var document yaml.Node
		if err := documents.Decode(&document); errors.Is(err, io.EOF) {
			return
		} else if err != nil {
			line, message := explainSyntax(err)
			if before, _, found := bytes.Cut(text, []byte("\u00a0")); found {
				message += fmt.Sprintf("; line %d has a no-break space, which YAML does not take for a space", 1+bytes.Count(before, []byte("\n")))
			}
			d.failFile(position{name, line}, message)
			return
		}
		for _, root := range document.Content {
			d.decode(root, reflect.ValueOf(file).Elem(), nil, position{name, root.Line})
		}
	}
}

// explainSyntax passes on only those of the parser's messages that cannot quote the file.
func explainSyntax(err error) (line int, message string) {
	const quoting = `quote a value that starts with a symbol, or holds ": " or " #", and a "${NAME}" inside { } or [ ]`
	syntax, ok := errors.AsType[*yaml.LoadError](err)
	switch {
	case !ok:
		return 0, "this is not valid YAML"
	case syntax.Stage == yaml.ReaderStage:
		return syntax.Mark.Line, "this is not UTF-8 text, or it holds a control character; save the file as UTF-8"
	case syntax.Stage != yaml.ScannerStage && syntax.Stage != yaml.ParserStage || strings.Contains(syntax.Message, "tag"):
		return syntax.Mark.Line, "there is an unknown alias or tag here; " + quoting
	}
	message = "not valid YAML: " + syntax.Message
	if start := syntax.ContextMark.Line; start != 0 && start != syntax.Mark.Line {
		message += fmt.Sprintf(" (%s that starts on line %d)", syntax.ContextMsg, start)
	}
	return syntax.Mark.Line, message + "; indent with spaces, and " + quoting
}

func (d *decoder) finish(file *File, name string) (*File, error) {
	if d.keys == 0 && len(d.mistakes) == 0 {
		d.failFile(position{file: name}, noSettings)
	}
	if !d.incomplete {
		file.fillOwners()
		for _, problem := range file.check() {
			d.report(problem, name)
		}
	}
	if len(d.mistakes) > 0 {
		d.mistakes.sort()
		return nil, d.mistakes
	}
	file.Server.fillDefaults()
	file.Paths = d.paths
	return file, nil
}

func (f *File) fillOwners() {
	f.Owner = cmp.Or(f.Owner, DefaultOwner)
	for name, realm := range f.Realms {
		realm.Owner = cmp.Or(realm.Owner, f.Owner)
		f.Realms[name] = realm
	}
}
