package conf

import (
	"errors"
	"reflect"
	"strings"

	"icebroker/internal/model"
	"icebroker/internal/settings"
)

// reading says which references a decoder must be able to follow.
type reading int

const (
	readAll reading = iota
	// readNoSecrets passes over the variables and files of secrets, if they are missing.
	readNoSecrets
	// readWhatIsHere passes over any variable or file that is missing.
	readWhatIsHere
)

// absentError says that a value's references are well formed, but lead to nothing on this machine.
type absentError struct{ error }

// excuses reports whether a value may stay unknown although reading it failed.
func (d *decoder) excuses(err error, target reflect.Value, path []string, at position) bool {
	if _, absent := errors.AsType[absentError](err); !absent || d.reading == readAll {
		return false
	}
	isProperty := len(path) > 1 && path[len(path)-2] == "properties"
	if target.Type() == secretType || isProperty && model.IsSecretProperty(path[len(path)-1]) {
		return true
	}
	if d.reading == readWhatIsHere {
		d.unchecked = append(d.unchecked, Mistake{at.file, at.line, strings.Join(path, "."), err.Error()})
	}
	return d.reading == readWhatIsHere
}

// standIn gives an unknown value one that counts as set. Only its own problems go unreported, and those of its group
// as a whole.
func (d *decoder) standIn(target reflect.Value, path []string) {
	if target.Kind() == reflect.String {
		target.SetString(settings.Masked)
	}
	d.suppressProblems(path)
}
