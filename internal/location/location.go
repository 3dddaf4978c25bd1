// Package location parses and compares storage locations. Iceberg locations only look like URLs: their paths are
// literal, and nothing in them is percent-decoded.
//
// A Location is one file or directory in canonical form, and a Set is a list of directories.
//
// It may import internal/fault.
package location

import (
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"icebroker/internal/fault"
)

// MaxLength is the longest location in bytes: an object key of 1,024 bytes, with room for a scheme and a bucket.
const MaxLength = 1200

// The canonical schemes.
const (
	File  = "file"
	S3    = "s3"
	GCS   = "gs"
	Azure = "abfss"
	OSS   = "oss"
	HDFS  = "hdfs"
)

var canonicalSchemes = map[string]string{
	"file": File, "s3": S3, "s3a": S3, "s3n": S3, "gs": GCS, "abfss": Azure, "abfs": Azure, "wasbs": Azure, "wasb": Azure,
	"oss": OSS, "hdfs": HDFS,
}

// azureBlobService matches a host whose service is blob. An account's blob and dfs services hold the same files.
var azureBlobService = regexp.MustCompile(`^([^.]+(?:\.z\d+|\.privatelink)?)\.blob\.`)

// Location is a file or directory in canonical form: two spellings of one place are equal.
type Location struct {
	Scheme string
	// Host is the bucket, container@account or name node; it is empty for local files.
	Host string
	// Path has no leading or trailing slash.
	Path string
}

// Parse reads a location that exists already, and refuses one that could lead out of its directory. It takes "//" in a
// path for one slash, as the Hadoop file systems did that wrote such locations.
func Parse(text string) (Location, error) {
	if len(text) > MaxLength {
		return Location{}, fault.BadRequest.New("Invalid location: it is longer than %d bytes", MaxLength)
	}
	parsed, problem := parse(text)
	if problem != "" {
		return Location{}, fault.BadRequest.New("Invalid location %q: %s", text, problem)
	}
	return parsed, nil
}

// ParseExact is Parse for a location that someone is choosing. It also refuses "//", which some clients take literally.
func ParseExact(text string) (Location, error) {
	parsed, err := Parse(text)
	if trimmed := strings.TrimRight(text, "/"); err == nil && SingleSlashes(trimmed) != trimmed {
		return Location{}, fault.BadRequest.New("Invalid location %q: its path has an empty segment", text)
	}
	return parsed, err
}

// SingleSlashes replaces each run of slashes in a location's path by one, and keeps the rest of its spelling.
func SingleSlashes(text string) string {
	start := 0
	if slash := strings.IndexByte(text, '/'); slash >= 0 && strings.HasPrefix(text[slash:], "//") && (slash == 0 || text[slash-1] == ':') {
		start = slash + len("//")
	}
	if !strings.Contains(text[start:], "//") {
		return text
	}
	return text[:start] + repeatedSlashes.ReplaceAllString(text[start:], "/")
}

var repeatedSlashes = regexp.MustCompile(`//+`)

func parse(text string) (parsed Location, problem string) {
	if !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl) || strings.Contains(text, `\`) {
		return parsed, "it holds a backslash, a control character or invalid UTF-8"
	}
	text = SingleSlashes(text)
	scheme, rest := File, text
	if !strings.HasPrefix(text, "/") {
		scheme, rest, _ = strings.Cut(text, ":")
	}
	if parsed.Scheme = canonicalSchemes[strings.ToLower(scheme)]; parsed.Scheme == "" || !strings.HasPrefix(rest, "/") {
		return parsed, "it must start with s3://, gs://, abfss://, oss://, hdfs:// or file:///"
	}
	path := rest[1:]
	if authority, found := strings.CutPrefix(rest, "//"); found {
		parsed.Host, path, _ = strings.Cut(authority, "/")
		parsed.Host = strings.ToLower(parsed.Host)
	}
	if container, account, found := strings.Cut(parsed.Host, "@"); found && parsed.Scheme == Azure {
		parsed.Host = container + "@" + azureBlobService.ReplaceAllString(account, "${1}.dfs.")
	}
	switch {
	case parsed.Scheme == File && parsed.Host != "":
		return parsed, "a local path needs three slashes, as in file:///srv/lake"
	case parsed.Scheme != File && parsed.Host == "":
		return parsed, "it names no bucket or host"
	case strings.ContainsFunc(parsed.Host, func(r rune) bool { return !isPlain(r) && !strings.ContainsRune(".:@[]", r) }):
		return parsed, "its bucket or host holds a character that none may have"
	}
	if parsed.Path = strings.TrimRight(path, "/"); parsed.Path == "" {
		return parsed, ""
	}
	for segment := range strings.SplitSeq(parsed.Path, "/") {
		if segment == "." || segment == ".." {
			return parsed, `its path has a "." or ".." segment`
		}
	}
	return parsed, ""
}

// String returns the canonical spelling, without a trailing slash after the path.
func (l Location) String() string {
	if l.Path == "" && l.Host != "" {
		return l.Scheme + "://" + l.Host
	}
	return l.Scheme + "://" + l.Host + "/" + l.Path
}

// Contains reports whether other is l or lies beneath it, on a path-segment boundary.
func (l Location) Contains(other Location) bool {
	if l.Scheme != other.Scheme || l.Host != other.Host {
		return false
	}
	rest, found := strings.CutPrefix(other.Path, l.Path)
	return found && (l.Path == "" || rest == "" || rest[0] == '/')
}

// Parent returns the directory above l, and false at the top of a bucket.
func (l Location) Parent() (Location, bool) {
	if l.Path == "" {
		return l, false
	}
	l.Path = l.Path[:max(strings.LastIndexByte(l.Path, '/'), 0)]
	return l, true
}

// Set is a list of directories.
type Set []Location

// ParseSet parses every text.
func ParseSet(texts ...string) (Set, error) {
	set := make(Set, 0, len(texts))
	for _, text := range texts {
		parsed, err := Parse(text)
		if err != nil {
			return nil, err
		}
		set = append(set, parsed)
	}
	return set, nil
}

// Contains reports whether one of the directories contains l.
func (s Set) Contains(l Location) bool {
	return slices.ContainsFunc(s, func(dir Location) bool { return dir.Contains(l) })
}

// Join appends a directory for each name to base, keeping base's spelling. A name that some client or policy
// language would read specially is replaced by a plain one, with a hash that keeps different names apart.
func Join(base string, names ...string) string {
	const longest = 100
	joined := strings.TrimRight(base, "/")
	for _, name := range names {
		plain := strings.Map(func(r rune) rune {
			if isPlain(r) {
				return r
			}
			return '_'
		}, name)
		if plain != name || name == "" || len(name) > longest {
			sum := sha256.Sum256([]byte(name))
			plain = plain[:min(len(plain), longest)] + "." + hex.EncodeToString(sum[:6])
		}
		joined += "/" + plain
	}
	return joined
}

func isPlain(r rune) bool {
	return r < utf8.RuneSelf && (unicode.IsLetter(r) || unicode.IsDigit(r) || r == '_' || r == '-')
}
