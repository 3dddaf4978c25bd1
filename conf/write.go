package conf

import (
	"bytes"
	"reflect"
	"strings"

	"go.yaml.in/yaml/v4"

	"icebroker/internal/model"
	"icebroker/internal/settings"
)

// Marshal writes a realm as a file that loads as the same realm. Secrets are never written: each becomes the
// reference that references returns for its path, or ${stored} if references is nil.
func Marshal(realm *Realm, references func(path []string) string) ([]byte, error) {
	if references == nil {
		references = func([]string) string { return storedReference }
	}
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := encoder.Encode(encode(settings.Root(realm), references)); err != nil {
		return nil, err
	}
	err := encoder.Close()
	return text.Bytes(), err
}

func encode(setting settings.Node, references func([]string) string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.MappingNode}
	switch kind := setting.Value.Type(); {
	case kind.Kind() == reflect.Struct, kind.Kind() == reflect.Map:
		for child := range setting.Children() {
			node.Content = append(node.Content, textNode(child.Key()), encode(child, references))
		}
		if kind == grantType || kind == reflect.TypeFor[model.Mount]() {
			node.Style = yaml.FlowStyle
		}
	case kind.Kind() == reflect.Slice:
		node.Kind = yaml.SequenceNode
		if kind.Elem().Kind() == reflect.String {
			node.Style = yaml.FlowStyle
		}
		for child := range setting.Children() {
			node.Content = append(node.Content, encode(child, references))
		}
	case setting.IsSecret():
		return textNode(references(setting.Path))
	case kind.Kind() == reflect.String, isText(kind):
		return textNode(strings.ReplaceAll(setting.Text(), "${", "$${"))
	default:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: setting.Text()}
	}
	return node
}

func textNode(text string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
	if text == "<<" || strings.ContainsAny(text, "\n\t\r") {
		node.Style = yaml.DoubleQuotedStyle
	}
	return node
}
