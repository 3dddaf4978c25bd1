package conf

import (
	"encoding"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	"icebroker/internal/model"
	"icebroker/internal/settings"
)

// storedReference is the reference that leaves a secret as the broker has it. It loads as settings.Masked.
const storedReference = "${stored}"

var booleans = map[string]bool{"true": true, "yes": true, "on": true, "false": false, "no": false, "off": false}

func (d *decoder) setScalar(node *yaml.Node, target reflect.Value) error {
	switch {
	case node.Kind != yaml.ScalarNode:
		return fmt.Errorf("expected a single value here, not %s; quote a value that starts with { or [", describe(node))
	case isNull(node):
		return errors.New("it has no value; give one, in quotes if it starts with # or &, or remove the key")
	case node.Anchor != "" && node.Value == "":
		return errors.New("it has no value; quote a value that starts with &")
	case target.Type() == secretType:
		secret, err := d.secret(node)
		target.SetString(secret)
		return err
	}
	text, err := d.expand(node.Value)
	if err != nil {
		return err
	}
	if err = parseInto(target, text); err != nil && text != node.Value {
		// What a reference holds may be secret.
		return errors.New(strings.ReplaceAll(err.Error(), strconv.Quote(text), "the value of "+node.Value))
	}
	return err
}

func parseInto(target reflect.Value, text string) error {
	switch parser := target.Addr().Interface().(type) {
	case *slog.Level:
		if parser.UnmarshalText([]byte(text)) != nil {
			return fmt.Errorf("%q is not a level; use debug, info, warn or error", text)
		}
		return nil
	case encoding.TextUnmarshaler:
		return parser.UnmarshalText([]byte(text))
	case *model.Privilege:
		text = strings.ToUpper(strings.ReplaceAll(text, "-", "_"))
	}
	switch {
	case target.Kind() == reflect.Bool:
		value, known := booleans[strings.ToLower(text)]
		if !known {
			return fmt.Errorf("%q is neither true nor false", text)
		}
		target.SetBool(value)
	case target.CanInt():
		number, err := strconv.ParseInt(text, 10, target.Type().Bits())
		if err != nil {
			return fmt.Errorf("%q is not a whole number; write digits only", text)
		}
		target.SetInt(number)
	default:
		target.SetString(text)
	}
	return nil
}

func (d *decoder) secret(node *yaml.Node) (string, error) {
	if node.Value == storedReference {
		return settings.Masked, nil
	}
	if comment := node.LineComment; node.Style == 0 && len(comment) > 1 && comment[1] != ' ' && !strings.HasSuffix(node.Value, "}") {
		return "", errors.New("it is ambiguous whether the # is part of the secret; quote the secret")
	}
	text := node.Value
	if node.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 {
		text = strings.TrimRight(text, "\n")
	}
	secret, err := d.expand(text)
	if err == nil && secret == "" {
		err = errors.New("the secret is empty; give one or remove the key")
	}
	return secret, err
}

var (
	reference    = regexp.MustCompile(`\$?\$\{[^${}]*\}?`)
	variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
)

// expand replaces references once, so what they hold arrives intact. $${ stands for ${.
func (d *decoder) expand(text string) (string, error) {
	if !strings.Contains(text, "${") {
		return text, nil
	}
	var failures []string
	malformed := false
	expanded := reference.ReplaceAllStringFunc(text, func(match string) string {
		if strings.HasPrefix(match, "$$") {
			return match[1:]
		}
		value, err := d.resolve(match)
		if err != nil {
			_, absent := errors.AsType[absentError](err)
			failures, malformed = append(failures, err.Error()), malformed || !absent
		}
		if !d.charge(len(value)) {
			return ""
		}
		return value
	})
	if failure := strings.Join(failures, "; "); malformed {
		return "", errors.New(failure)
	} else if failure != "" {
		return "", absentError{errors.New(failure)}
	}
	if !utf8.ValidString(expanded) {
		return "", errors.New("what it refers to is not UTF-8 text")
	}
	return expanded, nil
}

func (d *decoder) resolve(match string) (string, error) {
	name, closed := strings.CutSuffix(match[len("${"):], "}")
	path, isFile := strings.CutPrefix(name, "file:")
	switch {
	case match == storedReference:
		return "", errors.New(storedReference + " can only stand for a whole secret")
	case closed && isFile:
		return d.readSecretFile(path)
	case !closed || !variableName.MatchString(name):
		return "", errors.New("a reference is ${NAME} or ${file:PATH}; write $${ for the characters ${")
	}
	value, set := os.LookupEnv(name)
	switch {
	case !set:
		return "", absentError{fmt.Errorf("the environment variable %s is not set", name)}
	case value == "":
		// An empty table name would widen a grant, and an empty key would mean the server's own identity.
		return "", absentError{fmt.Errorf("the environment variable %s is empty", name)}
	}
	return value, nil
}

// readSecretFile drops the line break that editors and echo add.
func (d *decoder) readSecretFile(path string) (string, error) {
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(d.file), path)
	}
	if text, known := d.secretFiles[path]; known {
		return text, nil
	}
	content, err := readAtMost(path, maxSecretFileSize)
	if err != nil {
		return "", absentError{fmt.Errorf("cannot read %s: %w", path, err)}
	}
	text := strings.TrimRight(strings.TrimPrefix(string(content), "\ufeff"), "\r\n")
	if text == "" {
		return "", fmt.Errorf("%s is empty", path)
	}
	d.secretFiles[path] = text
	d.paths = append(d.paths, path)
	return text, nil
}
